package oci

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress counts the bytes written to it, as a bar on stderr if that is a terminal.
type progress struct{ bar *progressbar.ProgressBar }

func newProgress() progress {
	return progress{progressbar.NewOptions64(1,
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"),
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowBytes(true), progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())}
}

func (p progress) begin(step string, total int64) {
	p.bar.Reset()
	p.bar.ChangeMax64(total + 1) // a bar that is full stops for good
	p.bar.Describe(step)
	_ = p.bar.RenderBlank()
}

func (p progress) Write(b []byte) (int, error) {
	_ = p.bar.Add(len(b)) // a bar that cannot be drawn is no reason to stop
	return len(b), nil
}

func (p progress) clear() { _ = p.bar.Clear() }
