package daemon

import (
	"errors"
	"math"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"bulkhead/internal/fault"
)

// User is an identity to run as. It need not be in /etc/passwd: a workspace's
// owner on the host often is not.
type User struct {
	UID, GID int
	Name     string // empty if unknown to the system
	Home     string
	groups   []int
}

// LookupUser resolves a name, a UID or UID:GID. It is done at each start,
// because a dev container's ids are remapped after the image is built.
func LookupUser(spec string) (User, error) {
	who, group, hasGroup := strings.Cut(spec, ":")
	uid, err := strconv.Atoi(who)
	if err != nil {
		var named *user.User
		if named, err = user.Lookup(who); err == nil {
			uid, err = strconv.Atoi(named.Uid)
		}
	}
	found := UserByID(uid, uid)
	if err == nil && hasGroup {
		found.GID, err = strconv.Atoi(group)
	}
	// The kernel keeps 32 bits of an id, so 4294967296 would be root.
	if err != nil || min(found.UID, found.GID) < 0 || max(found.UID, found.GID) >= math.MaxUint32 {
		return User{}, fault.New(fault.InvalidSetting, "there is no user %q in this container", spec).
			Next("Give --user, or the feature's user option, an existing name, a UID or UID:GID.")
	}
	return found, nil
}

// UserByID returns the user with that uid. If the system does not know the uid, the user gets
// the given gid and no name.
func UserByID(uid, gid int) User {
	known, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return User{UID: uid, GID: gid}
	}
	found := User{UID: uid, Name: known.Username, Home: known.HomeDir}
	found.GID, _ = strconv.Atoi(known.Gid) // Package os/user has checked that the ids are numbers.
	groups, _ := known.GroupIds()          // There are none if /etc/group is missing.
	for _, group := range groups {
		id, _ := strconv.Atoi(group)
		found.groups = append(found.groups, id)
	}
	return found
}

// String returns the user's name, or the uid if there is no name.
func (u User) String() string {
	if u.Name == "" {
		return strconv.Itoa(u.UID)
	}
	return u.Name
}

// Become permanently switches this process from root to the user.
func (u User) Become() error {
	if u.UID == os.Geteuid() {
		return nil
	}
	err := syscall.Setgroups(u.groups)
	if err == nil {
		err = syscall.Setgid(u.GID)
	}
	if err == nil {
		err = syscall.Setuid(u.UID)
	}
	if err != nil {
		return fault.New(fault.Denied, "cannot switch to user %s: %w", u, err).Next("Run the command as that user, or let the container keep the SETUID and SETGID capabilities.")
	}
	err = errors.Join(os.Setenv("USER", u.String()), os.Setenv("LOGNAME", u.String()))
	if u.Home != "" {
		err = errors.Join(err, os.Setenv("HOME", u.Home))
	}
	return err
}
