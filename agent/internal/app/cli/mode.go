package cli

import (
	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/internal/mcpserver"
)

// dashboardTransport is the transport of the calls that a person makes on the dashboard.
const dashboardTransport = "dashboard"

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
	return mcpserver.NewSwitch(settings.Mode, settings.ReadOnly, nil)
}

func persistentMode(settings config.Settings, file statedir.ModeFile, saveAll bool) *mcpserver.Switch {
	configured := string(settings.Mode)
	return mcpserver.NewSwitch(mcpserver.Mode(file.Load(configured)), settings.ReadOnly, func(from, to mcpserver.Mode, by mcpserver.Caller) error {
		switch byPerson := by.Transport == dashboardTransport; {
		case !byPerson && from == to:
			return nil
		case !byPerson && !saveAll:
			return file.Remove()
		default:
			return file.Save(statedir.SavedMode{Configured: configured, Current: string(to), ByPerson: byPerson})
		}
	})
}
