package guest

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// CommandFile is the argument with which the guest's program does one file
// operation for the agent. It runs as any command does, so it can do no more than one.
const CommandFile = "file"

// MaxFile is the most that a file operation reads or writes.
const MaxFile = 16 << 20

// Absent stands for the digest of a file that must not exist yet.
const Absent = "absent"

// Digest identifies a file's content.
func Digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// File does `read PATH`, `write PATH DIGEST` or `list DIR`, with content on stdin and stdout.
// No part of a path may be a symbolic link: the gate has judged where the links lead.
func File(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "read":
		f, err := openRegular(args[1], unix.O_RDONLY)
		if err != nil {
			return err
		}
		content, err := readAll(f)
		if err == nil {
			_, err = os.Stdout.Write(content)
		}
		return err
	case len(args) == 3 && args[0] == "write":
		return writeFile(args[1], args[2])
	case len(args) == 2 && args[0] == "list":
		return listFiles(args[1])
	}
	return errors.New("unknown file operation")
}

func openRegular(path string, flags uint64) (*os.File, error) {
	how := &unix.OpenHow{Flags: flags | unix.O_NONBLOCK | unix.O_CLOEXEC | unix.O_NOCTTY, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if flags&unix.O_CREAT != 0 {
		how.Mode = 0o666
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, how)
	if errors.Is(err, unix.ELOOP) {
		return nil, errors.New("the path goes through a symbolic link")
	} else if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), path)
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	return f, nil
}

func readAll(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, MaxFile+1))
	if len(content) > MaxFile {
		return nil, fmt.Errorf("larger than %d MiB", MaxFile>>20)
	}
	return content, err
}

// writeFile writes in place, which keeps the mode and hard links, and works on a file that is a mount.
func writeFile(path, digest string) error {
	content, err := readAll(os.Stdin)
	if err != nil {
		return err
	}
	flags := uint64(unix.O_RDWR)
	if digest == Absent {
		if err := makeParents(filepath.Dir(path)); err != nil {
			return err
		}
		flags |= unix.O_CREAT | unix.O_EXCL
	}
	f, err := openRegular(path, flags)
	if err != nil {
		return err
	}
	old, err := readAll(f)
	if err != nil || digest != Absent && Digest(old) != digest {
		return errors.Join(err, errors.New("the file has changed since it was read"))
	}
	if _, err := f.WriteAt(content, 0); err != nil {
		_, _ = f.WriteAt(old, 0) // as on a full disk
		return errors.Join(err, f.Truncate(int64(len(old))))
	}
	return errors.Join(f.Truncate(int64(len(content))), f.Close())
}

func makeParents(dir string) error {
	open := func(dir string) (int, error) {
		return unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	}
	if _, err := open(dir); !errors.Is(err, unix.ENOENT) {
		return nil // opening the file gives the better message
	}
	if err := makeParents(filepath.Dir(dir)); err != nil {
		return err
	}
	parent, err := open(filepath.Dir(dir))
	if err != nil {
		return err
	}
	return unix.Mkdirat(parent, filepath.Base(dir), 0o777)
}

// listFiles prints each file under dir, relative to it and ended by a NUL byte. A
// directory that holds no source is printed with a final slash, and not entered.
func listFiles(dir string) error {
	out := bufio.NewWriter(os.Stdout)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == ".":
			return err
		case err != nil, !entry.IsDir():
			_, err = out.WriteString(name + "\x00")
			return err
		case Skipped(entry.Name()):
			_, _ = out.WriteString(name + "/\x00")
			return fs.SkipDir
		}
		return nil
	})
	return errors.Join(err, out.Flush())
}

// Skipped reports whether a directory's name is that of dependencies, caches or git's data.
func Skipped(name string) bool {
	return slices.Contains([]string{".git", ".hg", "node_modules", ".venv", "venv", "__pycache__", ".mypy_cache", ".pytest_cache", ".tox", ".gradle", ".next", "target"}, name)
}
