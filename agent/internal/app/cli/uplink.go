package cli

import (
	"context"
	"net"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/daemon"
	"bulkhead/agent/internal/app/proxy"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

func uplinkCommand() *cobra.Command {
	return withSettings(&cobra.Command{
		Use:    "uplink",
		Short:  "Bridge stdin and stdout to the daemon's proxy, for hostctl to serve its connections",
		Hidden: true,
	}, func(_ *cobra.Command, settings config.Settings) error {
		dir, err := becomeDaemonUser(settings)
		if err != nil {
			return err
		}
		conn, err := daemon.Dial(dir, daemon.Request{Uplink: true})
		if err != nil {
			return err
		}
		defer conn.Close()
		copyStdio(conn)
		return nil
	}, "state-dir")
}

// openProxy listens on the proxy's port, and points commands and the daemon's socket at it.
func (a *agent) openProxy(service *daemon.Service) (serve func(context.Context) error, err error) {
	listener, err := net.Listen("tcp", contract.ProxyAddress)
	if err != nil {
		return nil, fault.New(fault.InvalidSetting, "the allowlist's proxy cannot listen: %w", err).Next("End the program that has its port.")
	}
	a.proxy = &proxy.Proxy{Workspace: a.settings.ProxyFor}
	a.runner.SetEnv(contract.ProxyEnv())
	service.Uplink = a.proxy.Attach
	service.UpdateEnv = func([]string) {} // Under an allowlist, no client lends its credentials to commands.
	return func(ctx context.Context) error { return a.proxy.Serve(ctx, listener) }, nil
}
