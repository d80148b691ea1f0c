//go:build libseccomp && cgo

package main

import "golang.org/x/sys/unix"

// allowedCalls are allowed in every profile, unless forbidden refuses their
// arguments. A name that an architecture lacks is left out of its filter.
const allowedCalls = `
	read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek
	open openat creat close dup dup2 dup3 pipe pipe2 fcntl flock ioctl memfd_create
	sendfile splice tee vmsplice copy_file_range readahead fadvise64 fallocate
	truncate ftruncate sync syncfs fsync fdatasync sync_file_range
	io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents

	stat lstat fstat newfstatat statx statfs fstatfs access faccessat name_to_handle_at
	getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir mknod mknodat
	rename renameat renameat2 link linkat unlink unlinkat symlink symlinkat readlink readlinkat
	chmod fchmod fchmodat chown lchown fchown fchownat umask utime utimes futimesat utimensat
	getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr
	listxattr llistxattr flistxattr removexattr lremovexattr fremovexattr

	poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait
	eventfd eventfd2 signalfd signalfd4 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch

	brk mmap munmap mremap mprotect msync mincore madvise remap_file_pages membarrier
	mlock mlock2 munlock mlockall munlockall pkey_alloc pkey_free pkey_mprotect
	mbind get_mempolicy set_mempolicy

	fork vfork execve execveat exit exit_group wait4 waitid prctl arch_prctl seccomp
	futex rseq set_tid_address set_robust_list get_robust_list set_thread_area get_thread_area
	getpid getppid gettid getpgid setpgid getpgrp getsid setsid
	getrlimit setrlimit prlimit64 getrusage times getpriority setpriority ioprio_get ioprio_set
	sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam
	sched_getscheduler sched_setscheduler sched_getattr sched_setattr
	sched_get_priority_max sched_get_priority_min sched_rr_get_interval

	getuid geteuid getresuid getgid getegid getresgid getgroups capget capset
	setuid setreuid setresuid setfsuid setgid setregid setresgid setfsgid setgroups

	kill tkill tgkill pause sigaltstack restart_syscall rt_sigaction rt_sigprocmask rt_sigreturn
	rt_sigpending rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo

	time gettimeofday clock_gettime clock_getres adjtimex clock_adjtime nanosleep clock_nanosleep
	alarm getitimer setitimer timer_create timer_delete timer_gettime timer_settime timer_getoverrun
	timerfd_create timerfd_gettime timerfd_settime

	bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt
	sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg

	shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
	mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr

	uname sysinfo getcpu getrandom`

// debugCalls are allowed by the debug profile and refused by the rest.
const debugCalls = `ptrace process_vm_readv process_vm_writev kcmp`

// conditionalCalls are refused unless permitted allows their arguments.
const conditionalCalls = `clone unshare personality socket socketpair`

// refusedCalls get EPERM. A call on no list gets ENOSYS, as on a kernel that lacks it.
const refusedCalls = `
	mount umount2 pivot_root chroot setns open_by_handle_at quotactl swapon swapoff
	bpf perf_event_open userfaultfd fanotify_init fanotify_mark lookup_dcookie
	add_key request_key keyctl migrate_pages move_pages
	init_module finit_module delete_module kexec_load kexec_file_load reboot
	settimeofday clock_settime sethostname setdomainname syslog acct vhangup
	iopl ioperm modify_ldt uselib ustat sysfs`

// Calls from Linux 5.1 on have one number on both architectures. They are listed
// by number, so that a filter does not depend on which names libseccomp knows.
//
// clone3 is on no list: its flags are in memory, where a filter cannot see them,
// and only ENOSYS makes libc fall back to clone.
var (
	allowedNumbers = []uint32{
		unix.SYS_CLOSE_RANGE, unix.SYS_OPENAT2, unix.SYS_FACCESSAT2, unix.SYS_FCHMODAT2, unix.SYS_EPOLL_PWAIT2,
		unix.SYS_PIDFD_OPEN, unix.SYS_PIDFD_SEND_SIGNAL, unix.SYS_PROCESS_MRELEASE,
		unix.SYS_FUTEX_WAITV, unix.SYS_FUTEX_WAKE, unix.SYS_FUTEX_WAIT, unix.SYS_FUTEX_REQUEUE, unix.SYS_RSEQ_SLICE_YIELD,
		unix.SYS_LANDLOCK_CREATE_RULESET, unix.SYS_LANDLOCK_ADD_RULE, unix.SYS_LANDLOCK_RESTRICT_SELF,
		unix.SYS_MSEAL, unix.SYS_MEMFD_SECRET, unix.SYS_MAP_SHADOW_STACK, unix.SYS_SET_MEMPOLICY_HOME_NODE,
		unix.SYS_SETXATTRAT, unix.SYS_GETXATTRAT, unix.SYS_LISTXATTRAT, unix.SYS_REMOVEXATTRAT,
		unix.SYS_FILE_GETATTR, unix.SYS_FILE_SETATTR, unix.SYS_CACHESTAT, unix.SYS_STATMOUNT, unix.SYS_LISTMOUNT,
		unix.SYS_LSM_GET_SELF_ATTR, unix.SYS_LSM_LIST_MODULES,
	}
	debugNumbers   = []uint32{unix.SYS_PIDFD_GETFD, unix.SYS_PROCESS_MADVISE}
	refusedNumbers = []uint32{
		unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
		unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_MOVE_MOUNT, unix.SYS_MOUNT_SETATTR,
		unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK,
		unix.SYS_QUOTACTL_FD, unix.SYS_LSM_SET_SELF_ATTR, unix.SYS_LISTNS,
	}
)

// When the host traces a process on amd64, the kernel makes these two calls in
// its name, and the process crashes if they fail.
const (
	amd64Uretprobe = 335
	amd64Uprobe    = 336
)
