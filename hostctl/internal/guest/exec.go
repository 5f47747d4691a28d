package guest

import (
	"context"
	"crypto/rand"
	"errors"
	"syscall"
	"time"
)

// Neither Docker nor DevPod can signal a command that it started, so a command
// carries a mark in its environment, which its descendants inherit.
const (
	markName   = "HOSTCTL_EXEC"
	killMarked = `for p in /proc/[0-9]*; do
  if tr '\0' '\n' <"$p/environ" | grep -qx "$1"; then kill -KILL "${p#/proc/}"; fi
done 2>/dev/null`
	killLimit = 10 * time.Second
)

// Exec runs a user's command in the workspace. If ctx ends first, or its output
// has nowhere to go, the command and its descendants are ended.
func (g Guest) Exec(ctx context.Context, command Command) (int, error) {
	if command.User == "" {
		command.User = g.User
	}
	if command.Dir == "" {
		command.Dir = g.Dir
	}
	mark := markName + "=" + rand.Text()
	command.Env = append(append(append([]string{}, g.Env...), command.Env...), mark)
	code, err := g.Route.Run(ctx, command)
	if ctx.Err() != nil || errors.Is(err, syscall.EPIPE) {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), killLimit)
		defer cancel()
		// This fails only where the container has gone, and the command with it.
		_, _ = g.Route.Run(cleanup, Command{Argv: []string{"sh", "-c", killMarked, "sh", mark}, User: command.User})
	}
	return code, err
}
