package engine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"larb/internal/wire"
	"larb/runtime/containerd/api"
	"larb/runtime/guest"
	"larb/runtime/sandbox"
)

// runContainer keeps one container for as long as its caller stays connected,
// and deletes it after the caller has left.
func (e *engine) runContainer(ctx context.Context, c *conn, id string, start *api.Start) {
	dir := filepath.Join(e.dir, id)
	defer os.RemoveAll(dir) //nolint:errcheck // on the engine's own tmpfs
	defer e.daemon.delete(ctx, id)

	alive, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		_, _, err := c.Receive()
		end(err)
	}()
	tell := func(err error) { _ = c.Send(api.Reply{Error: err.Error()}) }

	plan, listener, err := prepare(dir, start)
	if err != nil {
		tell(err)
		return
	}
	defer listener.Close()
	context.AfterFunc(alive, func() { listener.Close() })

	task, err := e.daemon.create(ctx, id, buildSpec(plan, filepath.Join(dir, "root"), e.launch))
	if err != nil {
		tell(err)
		return
	}
	init, err := task.Process(ctx, "")
	if err != nil {
		fatal(err) // a container that cannot be waited for cannot be cleaned up
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		exit, err := init.Wait(ctx)
		if err == nil {
			err = fmt.Errorf("the sandbox's first process ended with status %d", exit.Status)
		}
		end(err)
	}()
	pid, err := task.PID(ctx)
	if err != nil {
		fatal(err)
	}
	process, _ := os.FindProcess(int(pid)) // a pidfd; it cannot fail on Linux
	defer func() {
		_ = process.Kill()
		<-exited
		_ = process.Release()
	}()

	// The watch begins before the guest checks its mounts, so no change falls between.
	unwatch, err := e.watcher.Watch(plan.Mounts, func(m sandbox.Mount) {
		if err := restoreMount(int(pid), m); err != nil {
			end(fmt.Errorf("%s was replaced and could not be protected again: %w", m.Target, err))
		}
	})
	if err == nil {
		defer unwatch()
		err = configureNetwork(int(pid))
	}
	if err == nil {
		err = task.Start(ctx)
	}
	if err == nil {
		err = handOver(c, listener)
	}
	if err != nil {
		end(err)
	}
	<-alive.Done()
	tell(context.Cause(alive))
}

// prepare writes the container's root and opens the socket that its guest dials.
func prepare(dir string, start *api.Start) (*sandbox.Plan, *os.File, error) {
	root, socket := filepath.Join(dir, "root"), filepath.Join(dir, "socket")
	plan := *start.Plan
	plan.Mounts = slices.Concat(plan.Mounts, []sandbox.Mount{start.Guest, {Source: socket, Target: guest.SocketPath}})
	err := os.MkdirAll(root, 0o755)
	if err == nil {
		err = plan.WriteRoot(root)
	}
	if err != nil {
		return nil, nil, err
	}
	listener, err := wire.Listen(socket)
	return &plan, listener, err
}

// handOver passes the guest's connection to the caller. The socket is then dead,
// before any command could find it.
func handOver(c *conn, listener *os.File) error {
	socket, err := wire.Accept(listener)
	listener.Close()
	if err != nil {
		return err
	}
	defer socket.Close()
	return c.Send(api.Reply{}, socket)
}
