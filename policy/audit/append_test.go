package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"larb/internal/problem"
	"larb/internal/text"
)

const perWriter = 100

// TestMain doubles as a writing process, which starts when its input closes.
func TestMain(m *testing.M) {
	dir := os.Getenv("LARB_TEST_AUDIT_DIR")
	if dir == "" {
		os.Exit(m.Run())
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	for i := range perWriter {
		if err := (Log{Dir: dir}).Append(Record{Event: Run, Actor: fmt.Sprint(os.Getpid()), Count: i}); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// newLog returns a log of n records, whose targets are r1, r2 and so on.
func newLog(t *testing.T, n int) Log {
	l := Log{Dir: filepath.Join(t.TempDir(), "state")}
	for i := range n {
		must(t, l.Append(Record{Event: Run, Target: fmt.Sprint("r", i+1)}))
	}
	return l
}

func records(t interface{ Fatal(...any) }, l Log, since time.Time) (all []Record) {
	must(t, l.Read(since, func(r Record, _ []byte) error {
		all = append(all, r)
		return nil
	}))
	return all
}

func content(t interface{ Fatal(...any) }, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func TestProcessesShareOneChain(t *testing.T) {
	const writers = 8
	l := newLog(t, 0)
	wait, start, err := os.Pipe()
	must(t, err)
	defer wait.Close()
	done := make(chan error, writers)
	for range writers {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "LARB_TEST_AUDIT_DIR="+l.Dir), wait, os.Stderr
		must(t, cmd.Start())
		go func() { done <- cmd.Wait() }()
	}
	start.Close()
	for finished := false; !finished; {
		finished = len(done) == writers
		if report, err := l.Verify(); err != nil || report.Torn != nil {
			t.Fatalf("%+v, %v", report, err)
		}
	}
	for range writers {
		must(t, <-done)
	}
	all, next := records(t, l, time.Time{}), map[string]int{}
	for _, r := range all {
		if r.Count != next[r.Actor] {
			t.Fatalf("lost or repeated: %+v", r)
		}
		next[r.Actor]++
	}
	if len(all) != writers*perWriter {
		t.Errorf("%d records", len(all))
	}
	for _, path := range []string{l.Dir, l.Path(), l.headPath()} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

// A terabyte of holes could not be read within any test's time.
func TestAppendReadsOnlyTheEnd(t *testing.T) {
	l := newLog(t, 1)
	must(t, os.Truncate(l.Path(), 1<<40))
	must(t, l.Append(Record{Event: Run}))
	must(t, l.Append(Record{Event: Exit}))
	if h, err := l.readHead(); err != nil || h.Seq != 3 || h.Size <= 1<<40 {
		t.Errorf("%+v, %v", h, err)
	}
}

func TestAppendFailsRatherThanLoseARecord(t *testing.T) {
	for name, spoil := range map[string]func(Log) error{
		"device":     func(l Log) error { return os.Symlink(os.DevNull, l.Path()) },
		"FIFO":       func(l Log) error { return syscall.Mkfifo(l.Path(), 0o600) },
		"directory":  func(l Log) error { return os.Mkdir(l.Path(), 0o700) },
		"FIFO head":  func(l Log) error { return syscall.Mkfifo(l.headPath(), 0o600) },
		"newer head": func(l Log) error { return os.WriteFile(l.headPath(), []byte(`{"version":2,"seq":"x"}`), 0o600) },
	} {
		l := Log{Dir: t.TempDir()}
		must(t, spoil(l))
		if err := l.Append(Record{Event: Run}); err == nil || problem.Next(err) == nil {
			t.Errorf("%s: %v", name, err)
		}
		if report, err := l.Verify(); err == nil || report.OK {
			t.Errorf("%s: verified", name)
		}
	}
	t.Chdir(t.TempDir())
	if (Log{}).Append(Record{Event: Run}) == nil || newLog(t, 0).Append(Record{}) == nil {
		t.Error("a zero value was accepted")
	}
}

func TestLongFieldsAreCutAndMarked(t *testing.T) {
	l := newLog(t, 0)
	command := []string{"sh", strings.Repeat("é", 1<<20), "last"}
	must(t, l.Append(Record{Event: Run, Command: command}))
	got := records(t, l, time.Time{})[0]
	whole := strings.Join(command, "\x00")
	want := []Cut{{Field: "command", Bytes: 2<<20 + 8, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(whole)))}}
	if !slices.Equal(got.Cut, want) || !strings.HasSuffix(got.Command[1], "é[cut]") || got.Command[2] != "last" {
		t.Errorf("%.200v", got)
	}

	worst := strings.Repeat("\x7f", 1<<17)
	must(t, l.Append(Record{
		Event: Event(worst), Project: worst, Sandbox: worst, Actor: worst, Target: worst, Verdict: worst, Reason: worst,
		Trust: worst, Isolation: worst, Backend: worst,
		Command: slices.Repeat([]string{worst}, 9), Lost: slices.Repeat([]string{worst}, 9), Grants: slices.Repeat([]string{worst}, 9),
	}))
	must(t, l.Append(Record{Event: Run, Command: make([]string, 1<<20)}))
	if all := records(t, l, time.Time{}); len(all[1].Cut) != 13 || len(all[2].Cut) != 1 {
		t.Errorf("cut %v and %v", all[1].Cut, all[2].Cut)
	}
	if report, err := l.Verify(); err != nil || report.Records != 3 {
		t.Errorf("%+v, %v", report, err)
	}
}

func TestHostileTextIsKeptButNeverRaw(t *testing.T) {
	const hostile = "a\n\x1b[2J\u009b\u202e\U000e0041\x7f é \",\"hash\":\"x\"}"
	l := newLog(t, 0)
	must(t, l.Append(Record{Event: Event(hostile), Project: hostile, Reason: hostile, Command: []string{hostile, "\xff"}}))
	r, line := records(t, l, time.Time{})[0], bytes.TrimSuffix(content(t, l.Path()), []byte("\n"))
	if !slices.Equal(r.Command, []string{hostile, `\xff`}) || !json.Valid(line) {
		t.Errorf("%q from %s", r.Command, line)
	}
	for _, shown := range []string{r.Summary(), string(line)} {
		if text.Escape(shown) != shown {
			t.Errorf("raw: %q", shown)
		}
	}
	_, err := l.Verify()
	must(t, err)
}

func TestStoredFormat(t *testing.T) {
	l := Log{Dir: t.TempDir()}
	must(t, os.CopyFS(l.Dir, os.DirFS("testdata/v1")))
	must(t, l.Append(Record{Event: Revoke}))
	if report, err := l.Verify(); err != nil || !report.OK || report.Records != 4 {
		t.Fatalf("%+v, %v", report, err)
	}
	all := records(t, l, time.Time{})
	for i, want := range []string{
		"trust  /home/me/project trust=full isolation=container",
		"run    /home/me/project actor=user sandbox=3f9a trust=full backend=containerd -- go test ./...",
		"exit   /home/me/project code=0 took=1.5s sandbox=3f9a",
		"revoke",
	} {
		if got := all[i].Summary()[len(time.DateTime)+1:]; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
