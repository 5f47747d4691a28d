package cli

import (
	"context"
	"log/slog"

	"bulkhead/agent/internal/config"
	"bulkhead/agent/internal/guard"
	"bulkhead/agent/internal/tools"
	"bulkhead/agent/internal/usage"
)

// guardRegistry is the entry of the state directory in which guards find each other.
const guardRegistry = "guards"

type memoryParts struct{ guard *guard.Guard }

func (a *agent) wireMemory(ctx context.Context) error {
	g, closeGuard, err := openGuard(a.settings, a.state.Join(guardRegistry), func(event guard.Event) {
		level := slog.LevelWarn
		if event.Action == guard.Paused || event.Action == guard.Resumed {
			level = slog.LevelDebug
		}
		a.log.Log(ctx, level, "memory guard", "event", event)
		a.guardEvent(event)
	})
	if err != nil {
		return err
	}
	a.guard = g
	a.onClose(closeGuard)

	a.add(tools.Resources(g, a.settings.Roots[0], tools.Thresholds{
		Memory:     int64(a.settings.LowMemoryMB * (1 << 20)),
		Disk:       int64(a.settings.LowDiskMB * (1 << 20)),
		CPUPercent: a.settings.HighCPUPercent,
	}))
	a.options.Notices = func() []string {
		if warning := g.Warning(); warning != "" {
			return []string{warning}
		}
		return nil
	}
	a.instruct("%s", g.Summary())
	return nil
}

func openGuard(settings config.Settings, registry string, observe func(guard.Event)) (_ *guard.Guard, closeGuard func(), _ error) {
	meter, err := usage.Open(usage.System)
	if err != nil {
		return nil, nil, err
	}
	g := guard.New(guard.Options{
		Meter: meter, Budget: int64(settings.MemoryBudget), Pace: settings.Pace, Registry: registry, Observe: observe,
	})
	return g, func() { g.Close(); meter.Close() }, nil
}
