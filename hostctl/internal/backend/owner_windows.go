package backend

// owner returns an ordinary user, because Docker Desktop lets every user write to a Windows folder.
func owner(string) (uid, gid int, err error) { return 1000, 1000, nil }
