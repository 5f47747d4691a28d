package cli

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/moby/term"
	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/workspace"
)

func (a *app) execCommand() *cobra.Command {
	var command guest.Command
	cmd := &cobra.Command{
		Use:     "exec [NAME] -- COMMAND...",
		Short:   "Run a command in a workspace, with its own streams and exit code",
		Example: "  hostctl exec -- bash\n  hostctl exec api -u root -- apt-get update",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash < 0 || dash > 1 || dash == len(args) {
				return errors.New("the command goes after --")
			}
			return nil
		},
		ValidArgsFunction: a.completeName(0),
	}
	cmd.Flags().StringVarP(&command.User, "user", "u", "", "Run it as `USER` (default: the workspace's)")
	cmd.Flags().StringVarP(&command.Dir, "workdir", "w", "", "Run it in `DIR`, which may be relative to the workspace's folder")
	variables := cmd.Flags().StringArrayP("env", "e", nil, "Set `NAME=value`, or pass on NAME from here (repeatable)")
	cmd.RunE = a.withHost(func(ctx context.Context, host *workspace.Host, args []string) error {
		dash := cmd.ArgsLenAtDash()
		w, err := find(ctx, host, args[:dash])
		if err != nil {
			return err
		}
		inside, err := w.Inside()
		if err != nil {
			return err
		}
		stop, err := host.ServeNetwork(ctx, w)
		if err != nil {
			return err
		}
		defer stop()
		defer w.WatchDenials(a.console(ctx, false))()
		for _, variable := range *variables {
			if name, value, isSet := assignment(variable); isSet {
				command.Env = append(command.Env, name+"="+value)
			}
		}
		command.Argv, command.Stdin, command.Stdout, command.Stderr = args[dash:], os.Stdin, os.Stdout, os.Stderr
		// A terminal merges the streams, so the command gets one only if none of the three is redirected.
		onTerminal := isTerminal(os.Stdin) && isTerminal(os.Stdout) && isTerminal(os.Stderr)
		if onTerminal && inside.RouteManagesTerminal {
			// The route switches to raw mode once it has connected. Until then, Ctrl-C must still work.
			command.Terminal = make(chan guest.Size)
		} else if onTerminal {
			restore, err := useTerminal(ctx, &command)
			if err != nil {
				return err
			}
			defer restore()
		}
		code, err := inside.Exec(ctx, command)
		if err != nil {
			return err
		}
		return exitCode(code)
	})
	return cmd
}

// useTerminal puts the terminal in raw mode, and sends its size to the command. The size is
// polled, since Windows has no signal for a change.
func useTerminal(ctx context.Context, command *guest.Command) (restore func(), err error) {
	const pollInterval = 250 * time.Millisecond
	// On Windows, this is what turns on escape sequences in both directions.
	command.Stdin, command.Stdout, command.Stderr = term.StdStreams()
	before, err := term.MakeRaw(os.Stdin.Fd())
	if err != nil {
		return nil, err
	}
	sizes := make(chan guest.Size)
	command.Terminal = sizes
	if name := os.Getenv("TERM"); name != "" {
		command.Env = append([]string{"TERM=" + name}, command.Env...)
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		var known guest.Size
		for ; ctx.Err() == nil; time.Sleep(pollInterval) {
			window, err := term.GetWinsize(os.Stdout.Fd())
			if err != nil {
				return
			}
			if size := (guest.Size{Columns: uint(window.Width), Rows: uint(window.Height)}); size != known {
				select {
				case sizes <- size:
					known = size
				case <-ctx.Done():
				}
			}
		}
	}()
	return func() {
		cancel()
		_ = term.RestoreTerminal(os.Stdin.Fd(), before) // It fails only if the terminal has gone.
	}, nil
}
