package console

import (
	"bytes"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"larb/internal/wire"
	"larb/runtime/guest"
)

// forwardInput passes on what is typed, until the terminal is detached.
func (t *terminal) forwardInput(master *os.File) {
	buf := make([]byte, 4096)
	for {
		typed := ready(t.host, checkEvery)
		t.mu.Lock()
		if t.master == nil {
			t.mu.Unlock()
			return
		}
		t.follow()
		n, raw := -1, t.raw != nil
		if typed && t.inputIsOurs() && ready(t.host, 0) {
			n, _ = unix.Read(wire.FD(t.host), buf)
		}
		if n >= 0 && !raw {
			t.forwardLine(buf[:n])
		}
		t.mu.Unlock()

		if n > 0 && raw {
			_, _ = master.Write(buf[:n]) // waits while the command is not reading
		} else if typed && n <= 0 {
			time.Sleep(checkEvery)
		}
	}
}

func ready(f *os.File, wait time.Duration) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(wire.FD(f)), Events: unix.POLLIN}}, int(wait.Milliseconds()))
	return n > 0
}

// inputIsOurs keeps larb from taking keys meant for a pager, or for an earlier
// command of the pipeline.
func (t *terminal) inputIsOurs() bool {
	const lineMode = unix.ICANON | unix.ECHO
	switch {
	case !t.foreground():
		return false
	case t.raw != nil, t.stdin && t.stdout:
		return true
	case modes(t.host).Lflag&lineMode != lineMode:
		return false
	}
	return t.stdin || t.commandIsReading()
}

// commandIsReading relies on a terminal having one reader at a time: an empty
// non-blocking read fails only while another is waiting.
func (t *terminal) commandIsReading() bool {
	slave, err := guest.OpenPeer(t.master, unix.O_NONBLOCK)
	if err != nil {
		return false
	}
	defer slave.Close()
	_, err = unix.Read(wire.FD(slave), nil)
	return errors.Is(err, unix.EAGAIN)
}

// forwardLine passes on a line that the host's terminal has already edited and
// echoed, and notes the second echo that the pty will make.
func (t *terminal) forwardLine(line []byte) {
	if t.initial.Lflag&unix.ECHO != 0 {
		t.echo = append(t.echo, bytes.ReplaceAll(line, []byte("\n"), []byte("\r\n"))...)
	}
	if t.initial.Lflag&unix.ICANON != 0 && !bytes.HasSuffix(line, []byte("\n")) {
		line = append(line, t.initial.Cc[unix.VEOF]) // it was ended with Ctrl-D
	}
	_, _ = unix.Write(wire.FD(t.master), line)
}

// dropEcho removes that echo from the output. If other output comes first, the
// line is shown twice, and nothing is lost.
func (t *terminal) dropEcho(output []byte) []byte {
	n := min(len(output), len(t.echo))
	if !bytes.Equal(output[:n], t.echo[:n]) {
		n, t.echo = 0, nil
	}
	t.echo = t.echo[n:]
	return output[n:]
}
