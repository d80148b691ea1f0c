package skills

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"larb/internal/text"
)

const (
	maxBytes   = 16 << 20
	maxEntries = 2000
	maxPath    = 255
	// maxArchive leaves room for an archive's headers.
	maxArchive = maxBytes + maxEntries*2048
)

var errTooLarge = errors.New("it is too large: a skill may have 16 MiB, and 2000 files and directories")

type file struct {
	content    []byte
	executable bool
}

func (f file) mode() fs.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

// tree is a skill's files, by clean relative path.
type tree map[string]file

func (t tree) names() []string { return slices.Sorted(maps.Keys(t)) }

// listing has a line for each file but the signature's two. No path holds a line break.
func (t tree) listing() string {
	var b strings.Builder
	for _, name := range t.names() {
		if name != sumFile && name != signatureFile {
			fmt.Fprintf(&b, "%o %x %s\n", uint32(t[name].mode()), sha256.Sum256(t[name].content), name)
		}
	}
	return b.String()
}

func (t tree) digest() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(t.listing()))) }

// write makes dir, which any user can read: a sandbox may run as the project's owner.
func (t tree) write(dir string) error {
	// A child that another goroutine forked meanwhile would hold a program open, and keep it from running.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for name, f := range t {
		place := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(place), 0o755), os.WriteFile(place, f.content, f.mode()), os.Chmod(place, f.mode()))
		if err != nil {
			return err
		}
	}
	return nil
}

// gatherer builds a tree within the limits, whatever its source says of sizes.
type gatherer struct {
	files         tree
	size, entries int
}

func (g *gatherer) add(spelled string, mode fs.FileMode, open func() (io.ReadCloser, error)) error {
	name := path.Clean(spelled)
	_, twice := g.files[name]
	switch g.entries++; {
	case g.entries > maxEntries:
		return errTooLarge
	case !filepath.IsLocal(name) || slices.Contains(strings.Split(spelled, "/"), "..") || strings.Contains(name, `\`) ||
		text.Escape(name) != name || len(name) > maxPath || name == "." && !mode.IsDir():
		return fmt.Errorf("the path %.300q is unsafe", spelled)
	case mode.IsDir():
		return nil
	case !mode.IsRegular():
		return fmt.Errorf("%s is a link or a special file, and a skill holds only plain files", name)
	case twice:
		return fmt.Errorf("%s is in it twice", name)
	}
	r, err := open()
	if err != nil {
		return err
	}
	defer r.Close()
	content, err := io.ReadAll(io.LimitReader(r, int64(maxBytes-g.size+1)))
	if g.size += len(content); g.size > maxBytes {
		return errTooLarge
	}
	g.files[name] = file{content, mode&0o100 != 0}
	return err
}

// gather reads all under dir, but for the .git of a checkout.
func gather(from fs.FS, dir string) (tree, error) {
	g := gatherer{files: tree{}}
	return g.files, fs.WalkDir(from, dir, func(at string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(at, dir+"/")
		switch {
		case err != nil || at == dir:
			return err
		case name == ".git" && entry.IsDir():
			return fs.SkipDir
		case name == ".git":
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return g.add(name, info.Mode(), func() (io.ReadCloser, error) { return from.Open(at) })
	})
}

// readSource reads a directory, or a tar, gzipped tar or zip archive.
func readSource(source string) (tree, error) {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return nil, errors.Unwrap(err)
	case info.IsDir():
		root, err := os.OpenRoot(source)
		if err != nil {
			return nil, err
		}
		defer root.Close()
		return gather(root.FS(), ".")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is neither a directory nor a file")
	case info.Size() > maxArchive:
		return nil, errTooLarge
	}
	f, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	g, stream := gatherer{files: tree{}}, bufio.NewReader(f)
	switch magic, _ := stream.Peek(4); {
	case bytes.Equal(magic, []byte("PK\x03\x04")):
		err = g.unzip(f, info.Size())
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		var inflated io.Reader
		if inflated, err = gzip.NewReader(stream); err == nil {
			err = g.untar(inflated)
		}
	default:
		err = g.untar(stream)
	}
	for name := range g.files {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, isFile := g.files[dir]; isFile {
				return nil, fmt.Errorf("%s is both a file and a directory", dir)
			}
		}
	}
	return g.files.unwrapped(), err
}

func (g *gatherer) unzip(r io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return err
	}
	for _, f := range archive.File {
		if err := g.add(f.Name, f.Mode(), f.Open); err != nil {
			return err
		}
	}
	return nil
}

func (g *gatherer) untar(r io.Reader) error {
	limited := &io.LimitedReader{R: r, N: maxArchive}
	for archive := tar.NewReader(limited); ; {
		header, err := archive.Next()
		switch {
		case limited.N == 0:
			return errTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("it is not a whole tar, tar.gz or zip archive: %w", err)
		case header.Typeflag == tar.TypeXGlobalHeader: // git archive writes one
			continue
		}
		mode := header.FileInfo().Mode()
		if header.Typeflag == tar.TypeLink {
			mode |= fs.ModeIrregular
		}
		if err := g.add(header.Name, mode, func() (io.ReadCloser, error) { return io.NopCloser(archive), nil }); err != nil {
			return err
		}
	}
}

// unwrapped takes an archive's files out of their one directory, without what macOS and git add.
func (t tree) unwrapped() tree {
	maps.DeleteFunc(t, func(name string, _ file) bool { return strings.HasPrefix(name, "__MACOSX/") })
	tops, inner := map[string]bool{}, tree{}
	for name, f := range t {
		top, rest, _ := strings.Cut(name, "/")
		tops[top], inner[rest] = true, f
	}
	if _, loose := inner[""]; len(tops) == 1 && !loose {
		t = inner
	}
	maps.DeleteFunc(t, func(name string, _ file) bool { return strings.HasPrefix(name+"/", ".git/") })
	return t
}
