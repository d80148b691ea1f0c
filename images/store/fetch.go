package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"larb/internal/paths"
	"larb/internal/problem"
)

// Command is the subcommand of larb-engine that does a Job, its one argument, and prints an Outcome.
const Command = "image"

// Job asks for an image from a registry, or from an archive on standard input.
type Job struct {
	Store  Store
	Import bool
	// Ref is what to pull, or the name for an import if not the archive's own.
	Ref string
	// Credentials is the path of Docker's config.json.
	Credentials string
	// Untrusted are directories from which no credential helper may be taken.
	Untrusted []string
}

// Outcome is how a Job ended.
type Outcome struct {
	Image Image
	Error string
	Next  []string
}

// Pull adds an image from a registry. On a terminal, it shows its progress on stderr.
func Pull(ctx context.Context, own paths.Own, ref string, untrusted []string) (Image, error) {
	credentials, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("DOCKER_CONFIG"), own.Home+"/.docker"), "config.json"))
	if err != nil {
		return Image{}, err
	}
	return Job{Store: Of(own), Ref: ref, Credentials: credentials, Untrusted: untrusted}.run(ctx, own, nil)
}

// Import adds the image in an OCI or Docker archive, under name or else its own.
func Import(ctx context.Context, own paths.Own, archive *os.File, name string) (Image, error) {
	return Job{Store: Of(own), Import: true, Ref: name}.run(ctx, own, archive)
}

// run uses a child, since containerd's libraries would slow every start of larb, and the engine proper has no network.
func (j Job) run(ctx context.Context, own paths.Own, input *os.File) (Image, error) {
	argument, err := json.Marshal(j)
	if err := errors.Join(err, own.Installed()); err != nil {
		return Image{}, err
	}
	cmd := exec.CommandContext(ctx, own.Engine, Command, string(argument))
	// Otherwise containerd would run a decompressor from PATH, which may lead into the project.
	cmd.Env = append(os.Environ(), "CONTAINERD_DISABLE_PIGZ=1", "CONTAINERD_DISABLE_IGZIP=1")
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = "/", os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if input != nil {
		cmd.Stdin = input
	}
	runtime.LockOSThread() // Pdeathsig follows the thread
	defer runtime.UnlockOSThread()
	output, err := cmd.Output()
	var outcome Outcome
	if err := cmp.Or(err, json.Unmarshal(output, &outcome)); err != nil {
		return Image{}, problem.With(fmt.Errorf("larb-engine stopped before it had the image: %w", err), "try again")
	}
	if outcome.Error != "" {
		return Image{}, problem.With(errors.New(outcome.Error), outcome.Next...)
	}
	return outcome.Image, nil
}
