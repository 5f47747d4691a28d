package docker

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
)

// NoNetwork is the network that gives a container only loopback.
const NoNetwork = network.NetworkNone

// SharesNetworkOf returns the container whose network this one uses, or "" if it has its own.
func (d Details) SharesNetworkOf() string {
	return container.NetworkMode(d.Network).ConnectedContainer()
}

// HasOnlyLoopback reports whether a container that has a network of its own is cut off.
func (d Details) HasOnlyLoopback() bool { return slices.Equal(d.networks, []string{NoNetwork}) }

// UsesEngineDNS reports whether the engine answers the container's DNS queries, as it does on any network
// that a user made. It goes on doing so after Disconnect, until the container restarts.
func (d Details) UsesEngineDNS() bool {
	return slices.ContainsFunc(d.networks, func(name string) bool { return name != NoNetwork && name != network.NetworkBridge })
}

// Disconnect takes a container off its networks. It then joins NoNetwork, which lasts
// across restarts, and from which the engine refuses to connect it to any other.
func (e *Engine) Disconnect(ctx context.Context, c Details) error {
	return e.run(ctx, "cut the container's network", func(ctx context.Context) error {
		for _, name := range c.networks {
			if err := e.api.NetworkDisconnect(ctx, name, c.ID, false); err != nil {
				return err
			}
		}
		return e.api.NetworkConnect(ctx, NoNetwork, c.ID, nil)
	})
}

// hostAccess names a setting with which root in a container can leave its namespaces, or returns "".
func hostAccess(config *container.HostConfig) string {
	for _, capability := range config.CapAdd {
		if name := strings.TrimPrefix(strings.ToUpper(capability), "CAP_"); slices.Contains([]string{"ALL", "SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "DAC_READ_SEARCH"}, name) {
			return "has the capability " + name
		}
	}
	switch {
	case config.Privileged:
		return "is privileged"
	case config.NetworkMode.IsHost():
		return "uses the host's network"
	case config.PidMode.IsHost():
		return "sees the host's processes"
	}
	return ""
}

func networksOf(c container.InspectResponse) []string {
	if c.NetworkSettings == nil {
		return nil
	}
	return slices.Collect(maps.Keys(c.NetworkSettings.Networks))
}
