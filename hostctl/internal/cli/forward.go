package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/bridge"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// forwarding is one forwarded port. Access is set if it is the agent's.
type forwarding struct {
	Name            string `json:"name"`
	Local           int    `json:"localPort"`
	Remote          int    `json:"port"`
	URL             string `json:"url"`
	contract.Access `json:"agent,omitzero"`
}

var portPair = regexp.MustCompile(`^(?:(\d+):)?(\d+)$`)

// parsePorts reads [LOCAL:]PORT.
func parsePorts(text string) (local, remote int, err error) {
	if parts := portPair.FindStringSubmatch(text); parts != nil {
		first, firstErr := strconv.ParseUint(cmp.Or(parts[1], parts[2]), 10, 16)
		second, secondErr := strconv.ParseUint(parts[2], 10, 16)
		if firstErr == nil && secondErr == nil && first > 0 && second > 0 {
			return int(first), int(second), nil
		}
	}
	return 0, 0, fault.New(fault.InvalidArgument, "%q is not a port", text).Next("Give PORT or LOCAL:PORT, each from 1 to 65535.")
}

// planForward chooses the ports. The defaults are the agent's port inside, and a local port
// derived from the workspace's name.
func planForward(ctx context.Context, host *workspace.Host, w workspace.Workspace, local, remote int) (forwarding, error) {
	inside, err := w.Inside()
	if err != nil {
		return forwarding{}, err
	}
	status, err := host.EnsureAgent(ctx, w, guest.Settings{})
	if err != nil {
		return forwarding{}, err
	}
	_, listening, _ := net.SplitHostPort(status.Listen) // If the agent has no port this is empty, and Access below says why.
	agentPort, _ := strconv.Atoi(listening)
	route := forwarding{Name: w.Name, Local: cmp.Or(local, bridge.StablePort(w.Name)), Remote: cmp.Or(remote, agentPort)}
	if route.URL = "http://" + bridge.Address(route.Local); route.Remote == agentPort {
		route.Access, err = inside.Access(ctx, route.URL)
	}
	return route, err
}

func (f forwarding) print(out io.Writer) {
	fmt.Fprintf(out, "%s leads to port %d of %s.\n", f.URL, f.Remote, f.Name)
	if f.MCP != "" {
		fmt.Fprintf(out, "Streamable HTTP  %s\nHTTP+SSE         %s\nDashboard        %s\n", f.MCP, f.SSE, f.Dashboard)
	}
}

func (a *app) forwardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "forward [NAME] [[LOCAL:]PORT]",
		Short:   "Reach the agent, or any other port of a workspace, on this machine's loopback",
		Example: "  hostctl forward api --detach    the agent, on a port that stays the same\n  hostctl forward api 8080:3000   a dev server",
		Args:    cobra.MaximumNArgs(2), ValidArgsFunction: a.completeName(0),
	}
	detach := cmd.Flags().BoolP("detach", "d", false, "Keep forwarding in the background")
	stop := cmd.Flags().Bool("stop", false, "End the workspace's background forwards")
	cmd.MarkFlagsMutuallyExclusive("detach", "stop")
	cmd.RunE = a.withHost(func(ctx context.Context, host *workspace.Host, args []string) (err error) {
		var local, remote int
		if last := len(args) - 1; last == 1 || (last == 0 && portPair.MatchString(args[0])) {
			if local, remote, err = parsePorts(args[last]); err != nil {
				return err
			}
			args = args[:last]
		}
		target := &tracker{host: host, args: args}
		w, err := target.find(ctx)
		if *stop {
			// A forward can still be running after its workspace was deleted, so a failed lookup is no error.
			if err != nil && len(args) == 0 {
				return err
			}
			return a.stopAndReport(ctx, cmp.Or(w.Name, append(args, "")[0]))
		} else if err != nil {
			return err
		}
		route, err := planForward(ctx, host, w, local, remote)
		if err != nil {
			return err
		}
		if *detach {
			if err := a.detach(ctx, route); err != nil {
				return err
			}
			return show(a, route, route.print)
		}
		listener, err := bridge.Listen(route.Local)
		if err == nil {
			defer listener.Close()
			err = show(a, route, route.print)
		}
		if err != nil {
			return err
		}
		return target.forward(ctx, listener, route.Remote, a.log)
	})
	return cmd
}

func (t *tracker) forward(ctx context.Context, listener net.Listener, port int, log io.Writer) error {
	defer t.close()
	relay := t.dial(func(ctx context.Context, w workspace.Workspace) (*guest.Stream, error) {
		inside, err := w.Inside()
		if err != nil {
			return nil, err
		}
		return inside.Relay(ctx, port), nil
	})
	return bridge.Forward(ctx, listener, relay, func(err error) { fmt.Fprintln(log, "hostctl:", err) })
}

func (a *app) stopAndReport(ctx context.Context, name string) error {
	ports, err := a.stopForwards(ctx, name)
	if err != nil {
		return err
	}
	return show(a, struct {
		Stopped []int `json:"stopped"`
	}{ports}, func(out io.Writer) {
		if len(ports) == 0 {
			fmt.Fprintf(out, "%s has no forward in the background.\n", name)
		}
		for _, port := range ports {
			fmt.Fprintf(out, "Stopped forwarding %s.\n", bridge.Address(port))
		}
	})
}
