package cli

import (
	"os"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/daemon"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/internal/contract"
)

// A container has one daemon, which runs as the workspace's user, while
// `docker exec` and entrypoints often run as root. Root therefore uses the
// daemon's directory whoever owns it, and becomes that user before it touches
// anything there.

// ownState is the directory of an agent that this user runs.
func ownState(settings config.Settings) (statedir.Dir, error) {
	return statedir.Locate(settings.StateDir, contract.StateVolume)
}

// commonState is the directory that root shares with the daemon's user.
func commonState(settings config.Settings) (_ statedir.Dir, ok bool) {
	if os.Geteuid() != 0 {
		return "", false
	}
	if settings.StateDir != "" {
		return statedir.Dir(settings.StateDir), true
	}
	return statedir.Shared(contract.StateVolume)
}

func daemonState(settings config.Settings) (statedir.Dir, error) {
	if dir, ok := commonState(settings); ok {
		return dir, nil
	}
	return ownState(settings)
}

// enterDaemonState finds the daemon's directory and becomes its owner.
func enterDaemonState(settings config.Settings) (statedir.Dir, error) {
	dir, err := daemonState(settings)
	if uid, gid, exists := statedir.Owner(string(dir)); err == nil && exists && os.Geteuid() == 0 {
		err = daemon.UserByID(uid, gid).Become()
	}
	return dir, err
}

// becomeWorkspaceUser prepares a new daemon's directory, and drops from root
// to the user that it is to run as.
func becomeWorkspaceUser(settings config.Settings) (statedir.Dir, error) {
	dir, common := commonState(settings)
	var user daemon.User
	var err error
	switch {
	case os.Geteuid() != 0:
		user.UID = os.Geteuid()
	case settings.User != "":
		user, err = daemon.LookupUser(settings.User)
	case common:
		uid, gid, _ := statedir.Owner(settings.Roots[0]) // a missing root is refused later, by name
		user = daemon.UserByID(uid, gid)
	}
	if err == nil && common {
		err = dir.HandTo(user.UID, user.GID)
	}
	if err == nil {
		err = user.Become()
	}
	if err == nil && !common {
		dir, err = ownState(settings)
	}
	if err != nil {
		return "", err
	}
	return dir, dir.Prepare()
}
