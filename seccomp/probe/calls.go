package probe

import (
	"slices"

	"golang.org/x/sys/unix"

	"larb/seccomp"
)

const (
	invalid = ^uintptr(0) // as a descriptor, a pointer or a set of flags
	highBit = 1 << 32     // dropped by the kernel from an int argument

	// badType makes socket fail with EINVAL before it can load a protocol's module.
	badType = 0x100
	// badClone is invalid for clone without CLONE_VM.
	badClone = unix.CLONE_SIGHAND
	// badUnshare is a bit that unshare does not know.
	badUnshare = 1

	userModeOnly = 1 // UFFD_USER_MODE_ONLY, which needs no privilege
)

func sys(name string, number uintptr, args ...uintptr) call {
	c := call{name: name, number: number}
	copy(c.args[:], args)
	return c
}

func under(profiles []seccomp.Profile, group ...call) []call {
	for i := range group {
		group[i].allowed = profiles
	}
	return group
}

func optional(c call) call {
	c.optional = true
	return c
}

func calls() []call {
	return slices.Concat(refused(), namespaces(), sockets(), ordinary(),
		under([]seccomp.Profile{seccomp.Debug},
			sys("ptrace", unix.SYS_PTRACE, unix.PTRACE_PEEKDATA),
			optional(sys("process_vm_readv", unix.SYS_PROCESS_VM_READV)),
			optional(sys("process_vm_writev", unix.SYS_PROCESS_VM_WRITEV)),
			optional(sys("pidfd_getfd", unix.SYS_PIDFD_GETFD, invalid))))
}

func refused() []call {
	return []call{
		sys("mount", unix.SYS_MOUNT, invalid, invalid, invalid),
		sys("umount2", unix.SYS_UMOUNT2, 0, invalid),
		sys("open_tree", unix.SYS_OPEN_TREE, invalid, 0, invalid),
		sys("fsconfig", unix.SYS_FSCONFIG, invalid),
		sys("mount_setattr", unix.SYS_MOUNT_SETATTR, invalid, 0, invalid),
		sys("chroot", unix.SYS_CHROOT),
		sys("setns", unix.SYS_SETNS, invalid),
		sys("clone3", unix.SYS_CLONE3),
		sys("bpf", unix.SYS_BPF, invalid),
		sys("io_uring_setup", unix.SYS_IO_URING_SETUP),
		sys("io_uring_enter", unix.SYS_IO_URING_ENTER, invalid),
		sys("io_uring_register", unix.SYS_IO_URING_REGISTER, invalid, invalid),
		sys("add_key", unix.SYS_ADD_KEY),
		sys("request_key", unix.SYS_REQUEST_KEY),
		sys("keyctl", unix.SYS_KEYCTL, invalid),
		sys("perf_event_open", unix.SYS_PERF_EVENT_OPEN, 0, 0, 0, 0, invalid),
		sys("userfaultfd", unix.SYS_USERFAULTFD, userModeOnly|2),
		sys("clock_settime", unix.SYS_CLOCK_SETTIME, unix.CLOCK_MONOTONIC),
		sys("ioctl-tiocsti", unix.SYS_IOCTL, invalid, unix.TIOCSTI),
		sys("ioctl-tiocsti-high", unix.SYS_IOCTL, invalid, unix.TIOCSTI|highBit),
		sys("ioctl-tioclinux", unix.SYS_IOCTL, invalid, unix.TIOCLINUX),
		sys("ioctl-tioclinux-high", unix.SYS_IOCTL, invalid, unix.TIOCLINUX|highBit),
	}
}

func namespaces() []call {
	group := []call{sys("unshare-time", unix.SYS_UNSHARE, unix.CLONE_NEWTIME|badUnshare)}
	for _, ns := range []struct {
		name string
		flag uintptr
	}{
		{"user", unix.CLONE_NEWUSER}, {"mount", unix.CLONE_NEWNS}, {"net", unix.CLONE_NEWNET}, {"pid", unix.CLONE_NEWPID},
		{"ipc", unix.CLONE_NEWIPC}, {"uts", unix.CLONE_NEWUTS}, {"cgroup", unix.CLONE_NEWCGROUP},
	} {
		group = append(group,
			sys("clone-"+ns.name, unix.SYS_CLONE, ns.flag|badClone),
			sys("unshare-"+ns.name, unix.SYS_UNSHARE, ns.flag|badUnshare))
	}
	return group
}

func sockets() []call {
	socket := func(name string, family, kind, protocol uintptr) call {
		return sys("socket-"+name, unix.SYS_SOCKET, family, kind|unix.SOCK_CLOEXEC, protocol)
	}
	// With nowhere to put the descriptors, socketpair fails with EFAULT.
	pair := func(name string, family, kind uintptr) call {
		return sys("socketpair-"+name, unix.SYS_SOCKETPAIR, family, kind|unix.SOCK_CLOEXEC)
	}
	return slices.Concat(
		under(nil,
			socket("vsock", unix.AF_VSOCK, unix.SOCK_STREAM|badType, 0),
			socket("vsock-high", unix.AF_VSOCK|highBit, unix.SOCK_STREAM|badType, 0),
			socket("packet", unix.AF_PACKET, unix.SOCK_RAW|badType, 0),
			socket("alg", unix.AF_ALG, unix.SOCK_SEQPACKET|badType, 0),
			socket("sctp", unix.AF_INET, unix.SOCK_STREAM|badType, unix.IPPROTO_SCTP),
			socket("mptcp", unix.AF_INET, unix.SOCK_STREAM|badType, unix.IPPROTO_MPTCP),
			socket("netfilter", unix.AF_NETLINK, unix.SOCK_RAW|badType, unix.NETLINK_NETFILTER),
			pair("tipc", unix.AF_TIPC, unix.SOCK_STREAM|badType)),
		under([]seccomp.Profile{seccomp.Default, seccomp.Debug, seccomp.HostProxy},
			socket("tcp", unix.AF_INET, unix.SOCK_STREAM, 0),
			socket("tcp-high", unix.AF_INET|highBit, unix.SOCK_STREAM, 0),
			socket("tcp6", unix.AF_INET6, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, unix.IPPROTO_TCP)),
		under([]seccomp.Profile{seccomp.Default, seccomp.Debug},
			socket("udp", unix.AF_INET, unix.SOCK_DGRAM, 0),
			socket("udp6", unix.AF_INET6, unix.SOCK_DGRAM, unix.IPPROTO_UDP)),
		under([]seccomp.Profile{seccomp.Default, seccomp.Debug, seccomp.Strict},
			socket("unix", unix.AF_UNIX, unix.SOCK_STREAM, 0),
			socket("route", unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE),
			pair("dgram", unix.AF_UNIX, unix.SOCK_DGRAM),
			pair("raw", unix.AF_UNIX, unix.SOCK_RAW)),
		under([]seccomp.Profile{seccomp.Default, seccomp.Debug, seccomp.Strict, seccomp.Host},
			sys("sendto-fastopen", unix.SYS_SENDTO, invalid, 0, 0, unix.MSG_FASTOPEN),
			sys("sendmsg-fastopen", unix.SYS_SENDMSG, invalid, 0, unix.MSG_FASTOPEN),
			sys("sendmmsg-fastopen", unix.SYS_SENDMMSG, invalid, 0, 0, unix.MSG_FASTOPEN)),
		under(seccomp.Profiles(),
			pair("stream", unix.AF_UNIX, unix.SOCK_STREAM),
			pair("seqpacket", unix.AF_UNIX, unix.SOCK_SEQPACKET)))
}

func ordinary() []call {
	return under(seccomp.Profiles(),
		sys("clone", unix.SYS_CLONE, badClone),
		sys("unshare-files", unix.SYS_UNSHARE, unix.CLONE_FILES|badUnshare),
		sys("personality-query", unix.SYS_PERSONALITY, invalid),
		sys("ioctl-winsize", unix.SYS_IOCTL, invalid, unix.TIOCGWINSZ),
		sys("sendmsg", unix.SYS_SENDMSG, invalid),
		sys("prctl", unix.SYS_PRCTL, unix.PR_GET_DUMPABLE),
		sys("seccomp", unix.SYS_SECCOMP, invalid),
		sys("statx", unix.SYS_STATX, invalid),
		sys("openat2", unix.SYS_OPENAT2, invalid),
		sys("pidfd_open", unix.SYS_PIDFD_OPEN),
		optional(sys("landlock", unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)),
		optional(sys("fchmodat2", unix.SYS_FCHMODAT2, invalid, 0, 0, invalid)),
		optional(sys("futex_wake", unix.SYS_FUTEX_WAKE, 0, 0, 0, invalid)),
		optional(sys("mseal", unix.SYS_MSEAL, 0, 0, invalid)))
}
