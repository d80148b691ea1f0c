package seccomp_test

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"larb/seccomp"
)

func killedBy(err error, signal syscall.Signal) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.Sys().(syscall.WaitStatus).Signal() == signal
}

func TestX32IsKilled(t *testing.T) {
	getpid := strconv.Itoa(0x40000000 | syscall.SYS_GETPID)
	if out, err := under(t, unfiltered, "raw", getpid); err != nil {
		t.Fatalf("with no filter: %v: %s", err, out)
	}
	for _, p := range seccomp.Profiles() {
		if out, err := under(t, p, "raw", getpid); !killedBy(err, syscall.SIGSYS) {
			t.Errorf("%s: %v: %s", p, err, out)
		}
	}
}

func TestI386IsKilled(t *testing.T) {
	program := filepath.Join(t.TempDir(), "i386")
	cc := exec.CommandContext(t.Context(), "/usr/bin/cc", "-o", program, "testdata/i386.c")
	cc.Env = []string{"PATH=/usr/bin:/bin"}
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	want := syscall.SIGSYS
	if out, err := under(t, unfiltered, "sh", "exec "+program); killedBy(err, syscall.SIGSEGV) {
		want = syscall.SIGSEGV // this kernel has no 32-bit entry point
	} else if err != nil {
		t.Fatalf("with no filter: %v: %s", err, out)
	}
	for _, p := range seccomp.Profiles() {
		if out, err := under(t, p, "sh", "exec "+program); !killedBy(err, want) {
			t.Errorf("%s: %v, want %v: %s", p, err, want, out)
		}
	}
}
