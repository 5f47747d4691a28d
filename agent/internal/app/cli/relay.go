package cli

import (
	"net"

	"github.com/spf13/cobra"

	"bulkhead/internal/fault"
)

func relayCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "relay PORT",
		Short:  "Bridge stdin and stdout to a loopback port, for forwarding through `docker exec -i`",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			conn, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", args[0]))
			if err != nil {
				// Node binds "localhost" to IPv6 alone.
				var other error
				if conn, other = net.Dial("tcp", net.JoinHostPort("::1", args[0])); other != nil {
					return fault.New(fault.NotFound, "nothing answers on port %q: %w", args[0], err).Next("Start the server in the container first.")
				}
			}
			defer conn.Close()
			copyStdio(conn.(*net.TCPConn))
			return nil
		},
	}
}
