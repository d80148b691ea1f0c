package audit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSinceFindsAllThoughTheClockJumps(t *testing.T) {
	seed(t)
	l := newLog(t, 0)
	rapid.Check(t, func(t *rapid.T) {
		must(t, os.RemoveAll(l.Dir))
		now, since := time.Unix(1000, 0), time.Unix(rapid.Int64Range(990, 1060).Draw(t, "since"), 0)
		var want, got []uint64
		for i, step := range rapid.SliceOfN(rapid.IntRange(-8, 12), 0, 30).Draw(t, "steps") {
			now = now.Add(time.Duration(step) * time.Second)
			must(t, l.Append(Record{Event: Run, Time: now, Target: strings.Repeat("x", rapid.IntRange(0, 5000).Draw(t, "size"))}))
			if !now.Before(since) {
				want = append(want, uint64(i+1))
			}
		}
		for _, r := range records(t, l, since) {
			got = append(got, r.Seq)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

type countingReader struct {
	io.ReaderAt
	reads int
}

func (c *countingReader) ReadAt(p []byte, at int64) (int, error) {
	c.reads++
	return c.ReaderAt.ReadAt(p, at)
}

func TestSinceBisects(t *testing.T) {
	var chain tail
	var want int
	for i := range 5000 {
		if i == 4321 {
			want = len(chain.pending)
		}
		must(t, chain.add(Record{Event: Run, Time: time.Unix(int64(i), 0)}))
	}
	log := &countingReader{ReaderAt: bytes.NewReader(chain.pending)}
	if got, err := seek(log, int64(len(chain.pending)), time.Unix(4321, 0)); err != nil || got != int64(want) || log.reads > 100 {
		t.Errorf("offset %d, want %d, after %d reads: %v", got, want, log.reads, err)
	}
}

func TestReadGoesPastDamageAndReportsIt(t *testing.T) {
	l := newLog(t, 3)
	editLines(t, l, func(s []string) []string { s[1] = "{}\n"; return s })
	var got []string
	err := l.Read(time.Time{}, func(r Record, line []byte) error {
		if !sealed(r, append(bytes.Clone(line), '\n')) {
			t.Errorf("not the stored line: %q", line)
		}
		got = append(got, r.Target)
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "1 damaged line") || !slices.Equal(got, []string{"r1", "r3"}) {
		t.Errorf("%v, %v", got, err)
	}
	stop := errors.New("stop")
	if err := l.Follow(t.Context(), time.Time{}, func(Record, []byte) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("Follow did not stop: %v", err)
	}
}

// Each record that arrives causes the next change, so nothing depends on timing.
func TestFollow(t *testing.T) {
	l := newLog(t, 1)
	editLines(t, l, func(s []string) []string { return append(s, `{"ver`) })
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got []string
	must(t, l.Follow(ctx, time.Time{}, func(r Record, _ []byte) error {
		switch got = append(got, r.Target); r.Target {
		case "r1":
			return l.Append(Record{Event: Run, Target: "r2"})
		case "r2":
			must(t, os.RemoveAll(l.Dir))
			return l.Append(Record{Event: Run, Target: "new", Reason: strings.Repeat("longer than the old log ", 100)})
		case "new":
			cancel()
		}
		return nil
	}))
	if want := []string{"r1", `{"ver`, "r2", "new"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
