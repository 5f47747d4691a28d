package cli

import (
	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/internal/mcpserver"
)

// pageTransport is the transport of the calls that a person makes on the dashboard.
const pageTransport = "dashboard"

// newMode makes the mode switch of one kind of agent.
type newMode func(config.Settings, statedir.Dir) *mcpserver.Switch

// daemonMode saves every change, so that a crash does not end plan mode.
func daemonMode(settings config.Settings, dir statedir.Dir) *mcpserver.Switch {
	return savedMode(settings, dir.DaemonMode(), true)
}

// serverMode saves only what a person sets.
func serverMode(settings config.Settings, dir statedir.Dir) *mcpserver.Switch {
	return savedMode(settings, dir.ServerMode(settings.Roots), false)
}

// unsavedMode is for an agent that has no dashboard.
func unsavedMode(settings config.Settings, _ statedir.Dir) *mcpserver.Switch {
	return mcpserver.NewSwitch(settings.Mode, settings.ReadOnly, nil)
}

func savedMode(settings config.Settings, file statedir.ModeFile, saveAll bool) *mcpserver.Switch {
	configured := string(settings.Mode)
	return mcpserver.NewSwitch(mcpserver.Mode(file.Load(configured)), settings.ReadOnly, func(from, to mcpserver.Mode, by mcpserver.Caller) error {
		switch byPerson := by.Transport == pageTransport; {
		case !byPerson && from == to:
			return nil
		case !byPerson && !saveAll:
			return file.Remove()
		default:
			return file.Save(statedir.SavedMode{Configured: configured, Current: string(to), ByPerson: byPerson})
		}
	})
}
