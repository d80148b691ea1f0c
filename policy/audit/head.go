package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"larb/internal/problem"
)

// head is the last record whose Append finished. It lives in a file of its own
// because a chain cannot show that its own end was cut off.
type head struct {
	Version int       `json:"version"`
	Seq     uint64    `json:"seq"`
	Hash    string    `json:"hash"`
	Size    int64     `json:"size"` // of the log, up to the end of that record
	Latest  time.Time `json:"latest,omitzero"`
}

// headSize is fixed and below one sector, so that a single write replaces the
// head. A rename would make ext4 and btrfs flush the file on every append.
const headSize = 256

var (
	errNoHead  = errors.New("the head file is missing")
	errBadHead = errors.New("the head file is damaged")
)

func (l Log) readHead() (head, error) {
	f, err := openRegular(l.headPath(), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return head{}, errNoHead
	} else if err != nil {
		return head{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, headSize))
	if err != nil {
		return head{}, err
	}
	var h head
	err = json.Unmarshal(data, &h)
	switch {
	case len(data) == 0:
		return head{}, errNoHead
	case h.Version > version:
		return head{}, problem.With(fmt.Errorf("%s was written by a newer larb", l.headPath()), "upgrade larb")
	case err != nil || h.Version != version || !h.plausible():
		return head{}, errBadHead
	}
	return h, nil
}

func (h head) plausible() bool {
	if h.Seq == 0 {
		return h.Hash == "" && h.Size == 0
	}
	return len(h.Hash) == 64 && h.Size >= int64(len(ending(h.Hash)))
}

func (l Log) writeHead(h head) error {
	h.Version = version
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	f, err := openRegular(l.headPath(), os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	if _, err := f.WriteAt(fmt.Appendf(nil, "%-*s\n", headSize-1, data), 0); err != nil {
		f.Close()
		return err
	}
	return f.Close()
}

// anchored reports whether a log of the given size has h's record where h says.
func (h head) anchored(log io.ReaderAt, size int64) (bool, error) {
	if h.Seq == 0 || h.Size > size {
		return h.Seq == 0, nil
	}
	want := ending(h.Hash)
	got, err := readRange(log, h.Size-int64(len(want)), h.Size)
	return bytes.Equal(got, want), err
}
