package secret

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"sync"
)

// Redactor replaces secrets with [redacted:NAME], where NAME is a variable's
// or a rule's. The zero value applies the rules alone. It is safe for concurrent use.
type Redactor struct {
	mu    sync.Mutex
	index func() *index // a function, so that printing a Redactor shows no secret
	known func() []needle
}

// Learn makes r redact v. A value under eight bytes is ignored.
func (r *Redactor) Learn(name string, v Value) {
	if len(v.Expose()) < minKnown {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var needles []needle
	if r.known != nil {
		needles = slices.Clip(r.known())
	}
	for _, text := range spellings(v.Expose()) {
		if !slices.ContainsFunc(needles, func(n needle) bool { return n.text == text }) {
			needles, r.index = append(needles, needle{name, text}), nil
		}
	}
	r.known = func() []needle { return needles }
}

func (r *Redactor) current() *index {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.index == nil {
		var needles []needle
		if r.known != nil {
			needles = r.known()
		}
		x := newIndex(needles)
		r.index = func() *index { return x }
	}
	return r.index()
}

// String returns s without its secrets.
func (r *Redactor) String(s string) string {
	if len(s) < minKnown {
		return s
	}
	data := []byte(s)
	found, _ := r.current().scan(data)
	if len(found) == 0 {
		return s
	}
	return string(mask(nil, data, merge(found), 0, len(data)))
}

// merge sorts spans and joins those that overlap.
func merge(spans []span) (merged []span) {
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start < merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// mask appends data[from:to] to out, with a mark for each span that reaches into it.
func mask(out, data []byte, spans []span, from, to int) []byte {
	for _, s := range spans {
		if s.end > from && s.start < to {
			out = append(out, data[from:max(from, s.start)]...)
			out = append(out, "[redacted:"+s.name+"]"...)
			from = min(s.end, to)
		}
	}
	return append(out, data[from:to]...)
}

// Writer redacts a stream, however it is split into writes. It holds back the
// last unfinished word, and anything that may be the start of a longer secret.
type Writer struct {
	redactor *Redactor
	to       io.Writer
	data     []byte // data[:sent] has been written, and is kept as the context of the rest
	sent     int
	out      []byte
}

// Writer returns a writer to w, which must be closed to get the end of the text.
func (r *Redactor) Writer(w io.Writer) *Writer { return &Writer{redactor: r, to: w} }

const (
	spaces = " \t\r\n"
	step   = 4 * maxHeld
)

func (w *Writer) Write(p []byte) (n int, err error) {
	for chunk := range slices.Chunk(p, step) {
		w.data = append(w.data, chunk...)
		if bytes.ContainsAny(chunk, spaces) || len(w.data) > step {
			if err := w.send(false); err != nil {
				return n, err
			}
		}
		n += len(chunk)
	}
	return n, nil
}

// Close writes what was held back. It leaves the underlying writer open, and w ready for a new text.
func (w *Writer) Close() error {
	err := w.send(true)
	w.data, w.sent = w.data[:0], 0
	return err
}

func (w *Writer) send(all bool) error {
	x := w.redactor.current()
	found, cut := x.scan(w.data)
	found = merge(found)
	if all {
		cut = len(w.data)
	} else {
		cut = min(cut, max(bytes.LastIndexAny(w.data, spaces)+1, len(w.data)-maxHeld))
		for _, n := range x.needles {
			cut = min(cut, n.begun(w.data))
		}
		for _, s := range found {
			// A span without end, as overlapping secrets make, is cut so that memory stays bounded.
			if s.start < cut && cut < s.end && cut-s.start < step {
				cut = s.start
			}
		}
	}
	if cut <= w.sent {
		return nil
	}
	w.out = mask(w.out[:0], w.data, found, w.sent, cut)
	keep := max(0, cut-maxBefore)
	for _, s := range found {
		if s.start < cut && cut < s.end {
			keep = cut - maxHeld
		}
	}
	w.data, w.sent = w.data[:copy(w.data, w.data[keep:])], cut-keep
	_, err := w.to.Write(w.out)
	return err
}
