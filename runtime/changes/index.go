package changes

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// folder is a directory as the last snapshot found it.
type folder struct {
	seen  seen
	items []item // by name
}

type item struct {
	name  string
	seen  seen
	entry Entry
	sub   *folder
	// skipped marks a directory that snapshots do not look into. Its entry is Absent.
	skipped bool
}

// seen tells that a file has not changed: no command can set a change time. The zero value matches nothing.
type seen struct {
	inode, size, changed, modified int64
}

func seenOf(stat *unix.Stat_t) seen {
	return seen{int64(stat.Ino), stat.Size, stat.Ctim.Nano(), stat.Mtim.Nano()}
}

func (f *folder) each(dir string, visit func(name string, it *item)) {
	if f == nil {
		return
	}
	for i := range f.items {
		it := &f.items[i]
		name := path.Join(dir, it.name)
		visit(name, it)
		it.sub.each(name, visit)
	}
}

// The index is a cache of the last snapshot: a heading, the root folder, and a checksum.
func indexHeading() []byte { return fmt.Appendln(nil, "larb index", version) }

func (s *Store) saveIndex() error {
	content := s.snapshots.root.append(indexHeading())
	return replace(s.path("index"), binary.BigEndian.AppendUint32(content, crc32.ChecksumIEEE(content)), false)
}

// append leaves out which directories were skipped, and so that a folder's listing is current.
func (f *folder) append(b []byte) []byte {
	b = binary.AppendVarint(b, int64(len(f.items)))
	for _, it := range f.items {
		e := it.entry
		for _, s := range []string{it.name, string(e.Type), string(e.Target), e.Hash, e.Stamp} {
			b = append(append(b, s...), 0)
		}
		for _, n := range []int64{it.seen.inode, it.seen.size, it.seen.changed, it.seen.modified, int64(e.Mode), e.Size} {
			b = binary.AppendVarint(b, n)
		}
		if e.Type == Dir {
			b = it.sub.append(b)
		}
	}
	return b
}

// loadIndex starts afresh if there is none that it can read.
func (s *Store) loadIndex() *folder {
	content, _ := os.ReadFile(s.path("index"))
	end := len(content) - crc32.Size
	if !bytes.HasPrefix(content, indexHeading()) || binary.BigEndian.Uint32(content[end:]) != crc32.ChecksumIEEE(content[:end]) {
		return &folder{}
	}
	return readFolder(bytes.NewBuffer(content[len(indexHeading()):end]))
}

func readFolder(b *bytes.Buffer) *folder {
	number := func() int64 { n, _ := binary.ReadVarint(b); return n }
	word := func() string { s, _ := b.ReadString(0); return s[:max(len(s)-1, 0)] }
	f := &folder{items: make([]item, number())}
	for i := range f.items {
		it := &f.items[i]
		it.name, it.entry = word(), Entry{Type: Type(word()), Target: Bytes(word()), Hash: word(), Stamp: word()}
		it.seen = seen{number(), number(), number(), number()}
		it.entry.Mode, it.entry.Size = fs.FileMode(number()), number()
		if it.entry.Type == Dir {
			it.sub = readFolder(b)
		}
	}
	return f
}
