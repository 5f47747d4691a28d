package workspace

// owner is an ordinary user: Docker Desktop opens a Windows folder to them all.
func owner(string) (uid, gid int, err error) { return 1000, 1000, nil }
