package docker

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// Route runs commands in a container through the engine's API.
type Route struct {
	Engine *Engine
	ID     string
}

// Run implements guest.Route.
func (r Route) Run(ctx context.Context, command guest.Command) (int, error) {
	e, terminal := r.Engine, command.Terminal != nil
	created, err := query(ctx, e, "run a command in the container", func(ctx context.Context) (container.ExecCreateResponse, error) {
		return e.api.ContainerExecCreate(ctx, r.ID, container.ExecOptions{
			Cmd: command.Argv, User: command.User, WorkingDir: command.Dir, Env: command.Env, Tty: terminal,
			AttachStdin: command.Stdin != nil, AttachStdout: true, AttachStderr: true,
		})
	})
	if err != nil {
		return 0, err
	}
	attached, err := r.attach(ctx, created.ID, terminal)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, attached.Close)

	if command.Stdin != nil {
		go func() {
			// A command may exit without reading it all.
			_, _ = io.Copy(attached.Conn, command.Stdin)
			_ = attached.CloseWrite()
		}()
	}
	if terminal {
		go r.resize(ctx, created.ID, command.Terminal)
	}
	stdout, stderr := cmp.Or(command.Stdout, io.Discard), cmp.Or(command.Stderr, io.Discard)
	output := &execOutput{to: stdout, neverStarted: func() bool {
		state, err := r.inspect(ctx, created.ID)
		return err == nil && !state.Running && state.Pid == 0 && state.ExitCode != 0
	}}
	copyErr := demultiplex(attached.Reader, terminal, output, stderr)
	if output.startError != "" {
		return 0, startFailure(command, output.startError)
	}
	// The engine resets the connection when a command leaves input unread.
	if copyErr != nil && !errors.Is(copyErr, syscall.ECONNRESET) {
		return 0, e.toFault(ctx, "deliver the command's output", copyErr)
	}
	return r.exitCode(ctx, created.ID)
}

// attach starts the command and connects to its streams. The Docker client ignores its context
// during this handshake, so the time limit is enforced here.
func (r Route) attach(ctx context.Context, exec string, terminal bool) (types.HijackedResponse, error) {
	return query(ctx, r.Engine, "start a command in the container", func(limited context.Context) (types.HijackedResponse, error) {
		var attached types.HijackedResponse
		result := make(chan error)
		go func() {
			var err error
			attached, err = r.Engine.api.ContainerExecAttach(ctx, exec, container.ExecAttachOptions{Tty: terminal})
			select {
			case result <- err:
			case <-limited.Done():
				if err == nil {
					attached.Close()
				}
			}
		}()
		select {
		case err := <-result:
			return attached, err
		case <-limited.Done():
			return types.HijackedResponse{}, limited.Err()
		}
	})
}

// resize follows the terminal's size. The first try can come before the
// command has its terminal, so a refusal is tried again a few times.
func (r Route) resize(ctx context.Context, exec string, sizes <-chan guest.Size) {
	const tries, pause = 10, 20 * time.Millisecond
	for {
		select {
		case <-ctx.Done():
			return
		case size := <-sizes:
			options := container.ResizeOptions{Width: size.Columns, Height: size.Rows}
			for try := 0; try < tries && r.Engine.api.ContainerExecResize(ctx, exec, options) != nil; try++ {
				time.Sleep(pause)
			}
		}
	}
}

func (r Route) inspect(ctx context.Context, exec string) (container.ExecInspect, error) {
	return query(ctx, r.Engine, "tell how the command ended", func(ctx context.Context) (container.ExecInspect, error) {
		return r.Engine.api.ContainerExecInspect(ctx, exec)
	})
}

// exitCode waits for the engine to record the exit, which can follow the end of the output.
func (r Route) exitCode(ctx context.Context, exec string) (int, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		if state, err := r.inspect(ctx, exec); err != nil || !state.Running {
			return state.ExitCode, err
		}
		time.Sleep(pause)
	}
}

// Unpack implements guest.Route.
func (r Route) Unpack(ctx context.Context, archive io.Reader) error {
	err := r.Engine.api.CopyToContainer(ctx, r.ID, "/", archive, container.CopyToContainerOptions{})
	return r.Engine.toFault(ctx, "copy the agent's files into the container", err)
}

// Architecture implements guest.Route. It returns the image's architecture, which differs from
// the engine's under emulation.
func (r Route) Architecture(ctx context.Context) (string, error) {
	c, err := query(ctx, r.Engine, "inspect the container", func(ctx context.Context) (container.InspectResponse, error) {
		return r.Engine.api.ContainerInspect(ctx, r.ID)
	})
	if err != nil {
		return "", err
	}
	image, err := r.Engine.inspectImage(ctx, c.Image)
	if err == nil && image.Os != "linux" {
		err = fault.New(program.Unavailable, "the image is for %s, and the agent runs on Linux only", image.Os).Next("Use a Linux image.")
	}
	return image.Architecture, err
}

// ReadFile returns a small file in the container, running or not.
func (r Route) ReadFile(ctx context.Context, name string) ([]byte, error) {
	return query(ctx, r.Engine, "read "+name, func(ctx context.Context) ([]byte, error) {
		stream, _, err := r.Engine.api.CopyFromContainer(ctx, r.ID, name)
		if err != nil {
			return nil, err
		}
		defer stream.Close()
		archive := tar.NewReader(stream)
		if _, err := archive.Next(); err != nil {
			return nil, err
		}
		var content program.Buffer
		if _, err := io.Copy(&content, io.LimitReader(archive, program.MaxOutput+1)); err != nil {
			return nil, err
		}
		return content.Bytes(name)
	})
}
