// Package trust says which directory is the project and keeps the user's
// decision about it.
//
// It trusts larb's state directory, and reads nothing in a project: it only
// asks whether .git exists. A decision is about a directory, not its content,
// so it outlasts a pull or a checkout. On a file system that keeps no birth
// time, a new directory that reuses both the path and the inode number of a
// trusted one cannot be told from it.
package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Project identifies one directory. The device number is left out because it
// can change at each mount.
type Project struct {
	Path  string `json:"path"` // absolute, with no symbolic link
	Inode uint64 `json:"inode"`
	Birth int64  `json:"birth"` // nanoseconds since 1970; zero if the file system keeps none
}

// Identify returns the identity of dir itself.
func Identify(dir string) (Project, error) {
	path, err := realPath(dir)
	if err != nil {
		return Project{}, fmt.Errorf("cannot find the directory: %w", err)
	}
	var st unix.Statx_t
	err = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_BTIME, &st)
	if err != nil {
		return Project{}, fmt.Errorf("cannot identify %s: %w", path, err)
	}
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return Project{}, fmt.Errorf("%s is not a directory", path)
	}
	p := Project{Path: path, Inode: st.Ino}
	if st.Mask&unix.STATX_BTIME != 0 {
		p.Birth = st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
	}
	return p, nil
}

// Key returns a short name for p that is safe in a path. A new directory at the
// same path has another.
func (p Project) Key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", p.Inode, p.Birth, p.Path))
	return hex.EncodeToString(sum[:12])
}

// Find returns the project of cwd: the nearest enclosing directory with a
// decision or a .git, else cwd itself. The decision of a replaced directory
// counts, so that its successor does not inherit trust from above.
func (s Store) Find(cwd string) (Project, error) {
	start, err := Identify(cwd)
	if err != nil {
		return Project{}, err
	}
	for dir := start.Path; ; dir = filepath.Dir(dir) {
		file, err := s.file(dir)
		if err != nil {
			return Project{}, err
		}
		for _, mark := range []string{file, filepath.Join(dir, ".git")} {
			if _, err := os.Lstat(mark); err == nil {
				return Identify(dir)
			} else if !errors.Is(err, fs.ErrNotExist) {
				return Project{}, fmt.Errorf("cannot find the project of %s: %w", start.Path, err)
			}
		}
		if dir == "/" {
			return start, nil
		}
	}
}

// realPath resolves path as the kernel would. filepath.Abs does not: it takes
// $PWD, and drops the link in "link/..".
func realPath(path string) (string, error) {
	path, err := fromRoot(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func fromRoot(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	cwd, err := unix.Getwd()
	return cwd + "/" + path, err
}

// formerPath resolves as much of an absolute path as still exists.
func formerPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if path = filepath.Clean(path); path == "/" {
		return path
	}
	return filepath.Join(formerPath(filepath.Dir(path)), filepath.Base(path))
}
