// Package engine runs containerd and its runc shim in one process, as process 1
// of its own user, mount, PID, network, IPC, UTS and cgroup namespaces. When it dies,
// the kernel takes every container along, and its state with them: that is all
// on a tmpfs.
//
// It trusts whoever can reach its socket, which only the user can. It never
// sees a command, an environment or a command's input and output.
package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"larb/runtime/containerd/api"
)

// Launch starts the engine in new namespaces and returns this process's exit status.
func Launch(launch api.Launch) int {
	if launch.Protocol != api.Protocol {
		return report(api.StageDaemon, errors.New("larb and larb-engine come from different builds"))
	}
	// Whatever larb inherited, such as a build tool's pipes, must not outlive it in here.
	if err := unix.CloseRange(api.ReportFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return report(api.StageDaemon, fmt.Errorf("close_range, which came with Linux 5.11: %w", err))
	}
	attr := &syscall.SysProcAttr{
		Setsid: true,
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
			unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if launch.Root {
		// Root keeps every id that it has, so that a sandbox can run as a project's owner.
		uids, uidErr := ownIDs("uid_map")
		gids, gidErr := ownIDs("gid_map")
		if err := errors.Join(uidErr, gidErr); err != nil {
			return report(api.StageNamespaces, err)
		}
		setgroups, _ := os.ReadFile("/proc/self/setgroups")
		attr.UidMappings, attr.GidMappings = uids, gids
		attr.GidMappingsEnableSetgroups = strings.HasPrefix(string(setgroups), "allow")
	}
	engine := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{os.Args[0], api.CommandServe, os.Args[2]},
		Env: []string{}, Dir: "/", Stderr: os.Stderr, ExtraFiles: []*os.File{reportFile}, SysProcAttr: attr,
	}
	if err := engine.Start(); err != nil {
		return report(api.StageNamespaces, err)
	}
	return 0
}

// ownIDs maps each id of the current user namespace to itself.
func ownIDs(file string) ([]syscall.SysProcIDMap, error) {
	content, err := os.ReadFile("/proc/self/" + file)
	if err != nil {
		return nil, err
	}
	var ids []syscall.SysProcIDMap
	for line := range strings.Lines(string(content)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		// With the full range, a runtime would take itself for the real root and insist on cgroups.
		ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: min(size, math.MaxUint32-1)})
	}
	return ids, nil
}

var reportFile = os.NewFile(api.ReportFD, "report")

// report tells larb how starting went, and returns the matching exit status.
func report(stage api.Stage, err error) int {
	defer reportFile.Close()
	var r api.Report
	if err != nil {
		r = api.Report{Stage: stage, Message: err.Error()}
		r.Errno, _ = errors.AsType[syscall.Errno](err)
	}
	if json.NewEncoder(reportFile).Encode(r) != nil || err != nil {
		return 1
	}
	return 0
}

// prepareMounts gives the engine its own /proc and cgroup tree.
func prepareMounts() (api.Stage, error) {
	// As a slave, the engine sees what the host mounts later and leaks nothing back.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return api.StageMounts, err
	}
	const harmless = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := unix.Mount("proc", "/proc", "proc", harmless, ""); err != nil {
		return api.StageProc, err
	}
	// crun refuses a host that mixes cgroup versions. Read-only, it makes no cgroups.
	// The mount fails where the host has this very tree there, which serves as well.
	_ = unix.Mount("cgroup2", "/sys/fs/cgroup", "cgroup2", harmless|unix.MS_RDONLY, "")
	// A filter around larb, such as podman's, may allow namespaces but not these.
	if err := errors.Join(unix.Sethostname([]byte("larb-engine")), inNamespace(1, "uts", func() error { return nil })); err != nil {
		return api.StageCalls, err
	}
	return "", nil
}

// protectRuntime makes the runtime's file read-only in the engine. crun otherwise does
// that for itself at every call, through a file in /tmp that stays if it is killed.
func protectRuntime(path string) {
	if unix.Mount(path, path, "", unix.MS_BIND, "") == nil {
		_ = unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
}
