package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"larb/runtime/guest"
)

// cgroupTree is the engine's own mount of the scope that was delegated to it.
const cgroupTree = workDir + "/cgroup"

// adoptCgroup makes the engine's scope able to hold one cgroup for each sandbox.
func adoptCgroup() error {
	if err := os.Mkdir(cgroupTree, 0o700); err != nil {
		return err
	}
	if err := unix.Mount("cgroup2", cgroupTree, "cgroup2", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	// A cgroup that hands out controllers may hold no process itself.
	if err := errors.Join(os.Mkdir(cgroupTree+"/engine", 0o755), setCgroup(cgroupTree+"/engine", "cgroup.procs", "1")); err != nil {
		return err
	}
	err := setCgroup(cgroupTree, "cgroup.subtree_control", "+memory +pids")
	for tries := 0; errors.Is(err, unix.EBUSY) && tries < 1000; tries++ { // the launcher is still leaving
		time.Sleep(2 * time.Millisecond)
		err = setCgroup(cgroupTree, "cgroup.subtree_control", "+memory +pids")
	}
	_ = setCgroup(cgroupTree, "cgroup.subtree_control", "+cpu") // older systemd does not delegate it
	return err
}

func setCgroup(dir, file, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

// limitWithCgroup puts pid in the new cgroup dir, and returns the limits that are left for the guest.
func limitWithCgroup(dir string, pid int, limits guest.Limits) (guest.Limits, error) {
	err := os.Mkdir(dir, 0o755)
	set := func(file, value string) { err = errors.Join(err, setCgroup(dir, file, value)) }
	has := func(file string) bool {
		_, err := os.Stat(filepath.Join(dir, file))
		return !errors.Is(err, fs.ErrNotExist)
	}
	if limits.Memory > 0 {
		set("memory.max", fmt.Sprint(limits.Memory))
		if has("memory.swap.max") {
			set("memory.swap.max", "0")
		}
		limits.Memory = 0
	}
	if limits.Pids > 0 { // the guest still watches these, since a fork bomb at the limit never ends by itself
		set("pids.max", fmt.Sprint(limits.Pids+2*guest.TaskMargin))
	}
	if limits.CPUs > 0 && has("cpu.max") {
		const period, shortest = 100_000, 1000 // microseconds
		set("cpu.max", fmt.Sprint(max(int(limits.CPUs*period), shortest), period))
		limits.CPUs = 0
	}
	set("cgroup.procs", strconv.Itoa(pid))
	return limits, err
}
