package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// prompter asks on the terminal, never through streams that belong to a command.
type prompter struct{ in, out *os.File }

// openPrompter returns nil when nobody is there to answer.
func openPrompter() *prompter {
	if !slices.ContainsFunc([]int{0, 1, 2}, term.IsTerminal) {
		return nil
	}
	if tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0); err == nil {
		return &prompter{tty, tty}
	}
	if term.IsTerminal(0) && term.IsTerminal(2) {
		return &prompter{os.Stdin, os.Stderr}
	}
	return nil
}

// choose repeats question until the answer begins one of choices. An empty
// answer, or the end of input, gives "".
func (p *prompter) choose(question string, choices ...string) string {
	return p.chooseUntil(context.Background(), question, choices...)
}

// chooseUntil is choose, and also gives "" when ctx ends.
func (p *prompter) chooseUntil(ctx context.Context, question string, choices ...string) string {
	for keys := (&keyboard{ctx: ctx, in: p.in}); ; {
		fmt.Fprint(p.out, paint(p.out, bold, question), " ")
		line := make([]byte, 4096) // a terminal gives one line a read
		n, err := keys.Read(line)
		if err != nil {
			fmt.Fprintln(p.out)
		}
		answer := strings.ToLower(strings.TrimSpace(string(line[:n])))
		if answer == "" {
			return ""
		}
		for _, choice := range choices {
			if strings.HasPrefix(choice, answer) {
				return choice
			}
		}
	}
}

// discardTyped drops keys that were meant for something else, so that they cannot answer a question.
func (p *prompter) discardTyped() { _ = unix.IoctlSetInt(int(p.in.Fd()), unix.TCFLSH, unix.TCIFLUSH) }

// keyboard reads the terminal until ctx ends, after the text that was put in the line for the user.
type keyboard struct {
	io.Writer
	ctx    context.Context
	in     *os.File
	filled bytes.Buffer
}

func (k *keyboard) Read(p []byte) (int, error) {
	if k.filled.Len() > 0 {
		return k.filled.Read(p)
	}
	const tick = 100 // milliseconds
	for k.ctx.Err() == nil {
		if n, err := unix.Poll([]unix.PollFd{{Fd: int32(k.in.Fd()), Events: unix.POLLIN}}, tick); n > 0 {
			return k.in.Read(p)
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
	}
	return 0, k.ctx.Err()
}
