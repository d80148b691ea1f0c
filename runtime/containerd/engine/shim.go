package engine

import (
	"context"
	"net"
	"os"
	"os/signal"

	taskapi "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2/task"
	"github.com/containerd/containerd/v2/core/events"
	"github.com/containerd/containerd/v2/pkg/shutdown"
	"github.com/containerd/containerd/v2/pkg/sys/reaper"
	"github.com/containerd/ttrpc"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/emptypb"
)

const (
	shimSocket  = workDir + "/shim.sock"
	shimAddress = "ttrpc+unix://" + shimSocket
)

// startShim serves containerd's runc shim from this process. Its reaper collects
// every child, which is also the duty of process 1.
func startShim(ctx context.Context, publisher events.Publisher) error {
	children := make(chan os.Signal, 1)
	signal.Notify(children, unix.SIGCHLD)
	go func() {
		for range children {
			_ = reaper.Reap() // fails only when there is no child
		}
	}()

	ctx, lifetime := shutdown.WithShutdown(ctx)
	service, err := task.NewTaskService(ctx, localPublisher{publisher}, lifetime)
	if err != nil {
		return err
	}
	server, err := ttrpc.NewServer()
	if err != nil {
		return err
	}
	taskapi.RegisterTTRPCTaskService(server, lastingShim{service})
	listener, err := net.Listen("unix", shimSocket)
	if err != nil {
		return err
	}
	go func() { fatal(server.Serve(ctx, listener)) }()
	return nil
}

// lastingShim stays when its last container goes. The stock one exits then, and
// loses any start that is on its way.
type lastingShim struct{ taskapi.TTRPCTaskService }

func (lastingShim) Shutdown(context.Context, *taskapi.ShutdownRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

type localPublisher struct{ events.Publisher }

func (localPublisher) Close() error { return nil }
