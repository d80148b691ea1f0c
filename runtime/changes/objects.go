package changes

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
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
	if size > small {
		return o.stream(f, size, durable)
	}
	var held bytes.Buffer
	if hash, err = copyHashing(&held, f, size); err != nil || o.has(Entry{Hash: hash, Size: size}) {
		return hash, err
	}
	// Written in place: half a copy fails has, and a rival writes the same bytes.
	err = o.inPlace(hash, func(path string) error {
		to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = held.WriteTo(to)
		return errors.Join(err, finish(to, durable))
	})
	if err != nil {
		return "", cannotKeep(err)
	}
	return hash, nil
}

func (o objects) stream(f *os.File, size int64, durable bool) (string, error) {
	temp, err := os.CreateTemp(string(o), "new")
	if err != nil {
		return "", cannotKeep(err)
	}
	hash, err := copyHashing(temp, f, size)
	if err = errors.Join(err, finish(temp, durable)); err == nil {
		err = o.inPlace(hash, func(path string) error { return os.Rename(temp.Name(), path) })
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return "", cannotKeep(err)
	}
	return hash, nil
}

// inPlace calls put with the hash's path, making its directory if need be.
func (o objects) inPlace(hash string, put func(path string) error) error {
	err := put(o.path(hash))
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(os.MkdirAll(filepath.Dir(o.path(hash)), 0o700), put(o.path(hash)))
	}
	return err
}

func finish(f *os.File, durable bool) (err error) {
	if durable {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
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
