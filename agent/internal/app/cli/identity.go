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

// userStateDir returns the state directory for an agent that the current user runs.
func userStateDir(settings config.Settings) (statedir.Dir, error) {
	return statedir.Locate(settings.StateDir, contract.StateVolume)
}

// sharedStateDir returns the state directory that root shares with the daemon's user. ok is
// false if this process is not root or there is no such directory.
func sharedStateDir(settings config.Settings) (_ statedir.Dir, ok bool) {
	if os.Geteuid() != 0 {
		return "", false
	}
	if settings.StateDir != "" {
		return statedir.Dir(settings.StateDir), true
	}
	return statedir.Shared(contract.StateVolume)
}

func daemonStateDir(settings config.Settings) (statedir.Dir, error) {
	if dir, ok := sharedStateDir(settings); ok {
		return dir, nil
	}
	return userStateDir(settings)
}

// becomeDaemonUser returns the daemon's state directory. If this process is root, it first
// switches to the user who owns that directory.
func becomeDaemonUser(settings config.Settings) (statedir.Dir, error) {
	dir, err := daemonStateDir(settings)
	if uid, gid, exists := statedir.Owner(string(dir)); err == nil && exists && os.Geteuid() == 0 {
		err = daemon.UserByID(uid, gid).Become()
	}
	return dir, err
}

// becomeWorkspaceUser prepares a new daemon's directory, and drops from root
// to the user that it is to run as. A process that is not root stays its own user, whatever the
// settings say.
func becomeWorkspaceUser(settings config.Settings) (statedir.Dir, error) {
	dir, shared := sharedStateDir(settings)
	var user daemon.User
	var err error
	switch {
	case os.Geteuid() != 0:
		user.UID = os.Geteuid()
	case settings.User != "":
		user, err = daemon.LookupUser(settings.User)
	case shared:
		uid, gid, _ := statedir.Owner(settings.Roots[0]) // A missing root is reported later, with its name.
		user = daemon.UserByID(uid, gid)
	}
	if err == nil && shared {
		err = dir.ChownAll(user.UID, user.GID)
	}
	if err == nil {
		err = user.Become()
	}
	if err == nil && !shared {
		dir, err = userStateDir(settings)
	}
	if err != nil {
		return "", err
	}
	return dir, dir.Prepare()
}
