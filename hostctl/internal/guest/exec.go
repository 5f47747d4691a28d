package guest

import (
	"cmp"
	"context"
	"crypto/rand"
	"path"
	"slices"
	"time"

	"bulkhead/hostctl/internal/program"
)

// Neither Docker nor DevPod can signal a command that it started. So each command gets a
// random marker in its environment, and killScript kills every process that has inherited it.
const (
	markerName = "HOSTCTL_EXEC"
	killScript = `for p in /proc/[0-9]*; do
  if tr '\0' '\n' <"$p/environ" | grep -qx "$1"; then kill -KILL "${p#/proc/}"; fi
done 2>/dev/null`
	killLimit = 10 * time.Second
)

// Exec runs a user's command, whose Dir may be relative to the workspace's. If ctx ends first,
// or the reader of its output has gone, the command and its descendants are killed.
func (g Guest) Exec(ctx context.Context, command Command) (int, error) {
	command.User = cmp.Or(command.User, g.User)
	if !path.IsAbs(command.Dir) {
		command.Dir = path.Join(g.Dir, command.Dir)
	}
	marker := markerName + "=" + rand.Text()
	command.Env = slices.Concat(g.Env, g.ProxyEnv, command.Env, []string{marker})
	code, err := g.Route.Run(ctx, command)
	if ctx.Err() != nil || program.IsClosedPipe(err) {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), killLimit)
		defer cancel()
		// This fails only if the container has gone, and then the command has gone too.
		_, _ = g.Route.Run(cleanup, Command{Argv: []string{"sh", "-c", killScript, "sh", marker}, User: command.User})
	}
	return code, err
}
