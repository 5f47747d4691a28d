package cli

import (
	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/observe/audit"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// newModeSwitch creates the switch between plan and act mode. Its three implementations differ
// in which changes survive a restart.
type newModeSwitch func(config.Settings, statedir.Dir) *mcpserver.Switch

// daemonMode saves every change, so that a crash does not end plan mode.
func daemonMode(settings config.Settings, dir statedir.Dir) *mcpserver.Switch {
	return persistentMode(settings, dir.DaemonMode(), true)
}

// serverMode is for `bulkhead serve`. It saves only a mode that a person sets on the
// dashboard.
func serverMode(settings config.Settings, dir statedir.Dir) *mcpserver.Switch {
	return persistentMode(settings, dir.ServerMode(settings.Roots), false)
}

// unsavedMode saves nothing. It is for an agent that has no dashboard.
func unsavedMode(settings config.Settings, _ statedir.Dir) *mcpserver.Switch {
	start := statedir.SavedMode{Current: string(settings.Mode), ByPerson: true}
	return modeSwitch(settings, start, func(statedir.SavedMode) error { return nil })
}

func persistentMode(settings config.Settings, file statedir.ModeFile, saveAll bool) *mcpserver.Switch {
	return modeSwitch(settings, file.Load(string(settings.Mode)), func(mode statedir.SavedMode) error {
		if !mode.ByPerson && !saveAll {
			return file.Remove()
		}
		return file.Save(mode)
	})
}

// modeSwitch returns a switch that starts in the current mode, and saves each change.
func modeSwitch(settings config.Settings, current statedir.SavedMode, save func(statedir.SavedMode) error) *mcpserver.Switch {
	return mcpserver.NewSwitch(mcpserver.Mode(current.Current), settings.ReadOnly, func(from, to mcpserver.Mode, by mcpserver.Caller) error {
		next := statedir.SavedMode{Configured: string(settings.Mode), Current: string(to), ByPerson: by.Transport == audit.DashboardTransport}
		switch {
		case next.ByPerson:
		case from == to:
			return nil
		case settings.Strict && from == mcpserver.Plan && current.ByPerson:
			return fault.New(mcpserver.PlanMode, "a person set %s mode, and with --strict only a person can lift it", from).
				Next("Ask the user to switch to Act on the dashboard, or to restart Bulkhead with --mode %s.", to)
		}
		err := save(next)
		if err == nil {
			current = next
		}
		return err
	})
}
