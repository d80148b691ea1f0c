package changes

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// objects is a directory of file contents, each named by its hash.
type objects string

func (o objects) path(hash string) string { return filepath.Join(string(o), hash[:2], hash) }

func (o objects) content(name string, e Entry) (*os.File, error) {
	if len(e.Hash) != 2*sha256.Size {
		return nil, fmt.Errorf("no copy of %s is kept", name)
	}
	return os.Open(o.path(e.Hash))
}

func (o objects) has(e Entry) bool {
	if len(e.Hash) != 2*sha256.Size {
		return false
	}
	info, err := os.Stat(o.path(e.Hash))
	return err == nil && info.Size() == e.Size
}

// keep copies a file of that size in, and returns its hash.
func (o objects) keep(f *os.File, size int64, durable bool) (hash string, err error) {
	const small = 256 << 10
	var held bytes.Buffer
	if size <= small { // read first, since it may be here already
		if hash, err = copyHashing(&held, f, size); err != nil || o.has(Entry{Hash: hash, Size: size}) {
			return hash, err
		}
	}
	temp, err := os.CreateTemp(string(o), "new")
	if err != nil {
		return "", cannotKeep(err)
	}
	if size <= small {
		_, err = io.Copy(temp, &held)
	} else {
		hash, err = copyHashing(temp, f, size)
	}
	if err == nil && durable {
		err = temp.Sync()
	}
	if err = errors.Join(err, temp.Close()); err == nil {
		if err = os.Rename(temp.Name(), o.path(hash)); errors.Is(err, fs.ErrNotExist) {
			err = errors.Join(os.MkdirAll(filepath.Dir(o.path(hash)), 0o700), os.Rename(temp.Name(), o.path(hash)))
		}
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return "", cannotKeep(err)
	}
	return hash, nil
}

// sweep removes all that is not wanted.
func (o objects) sweep(wanted map[string]bool) error {
	return filepath.WalkDir(string(o), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || wanted[entry.Name()] {
			return err
		}
		return os.Remove(path)
	})
}
