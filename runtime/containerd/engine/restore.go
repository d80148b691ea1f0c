package engine

import (
	"errors"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"larb/runtime/sandbox"
)

// restoreMount puts a guarded mount back in the container whose first process is
// pid, if the host has replaced the file under it.
func restoreMount(pid int, m sandbox.Mount) error {
	err := remount(pid, m)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // gone again; the next file of that name brings another event
	}
	return err
}

func remount(pid int, m sandbox.Mount) error {
	source, err := sandbox.OpenPath(m.Source)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(source, "", whole|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	err = unix.MountSetattr(tree, "", whole, &unix.MountAttr{
		Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV, Propagation: unix.MS_PRIVATE})
	if err != nil {
		return err
	}
	dir := filepath.Dir(m.Target)
	hostDir, _, err := sandbox.Identify(dir)
	if err != nil {
		return err
	}
	return inNamespace(pid, "mnt", func() error {
		// A command can rename what lies above the project in its own home or /tmp.
		if id, _, _ := sandbox.Identify(dir); id != hostDir {
			return errors.New("its directory has been moved")
		}
		target, err := sandbox.OpenPath(m.Target)
		if err != nil {
			return err
		}
		defer unix.Close(target)
		var stat unix.Statx_t
		if err := unix.Statx(target, "", unix.AT_EMPTY_PATH, 0, &stat); err != nil || stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
			return err
		}
		return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	})
}
