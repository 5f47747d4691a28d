package procfs

import (
	"bytes"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

// All returns every process that can be seen. One that ends meanwhile is left out.
func (fs FS) All() ([]Process, error) {
	entries, err := readDirNames(string(fs))
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", fs, err)
	}
	all := make([]Process, 0, len(entries))
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry)
		if err != nil {
			continue
		}
		if p, err := fs.Read(pid); err == nil {
			all = append(all, p)
		}
	}
	return all, nil
}

// Tree finds the children of processes. It may hold a snapshot of all processes, so get a new
// one each time.
type Tree struct {
	fs       FS
	byParent map[int][]Process // nil where the kernel lists children itself
}

// Tree returns the present process tree. If the kernel has children files
// (CONFIG_PROC_CHILDREN), queries read only the subtree that they ask for. Otherwise, and in
// fixtures, this call reads every process.
func (fs FS) Tree() Tree {
	if unix.Access(string(fs)+"/thread-self/children", unix.R_OK) == nil {
		return Tree{fs: fs}
	}
	t := Tree{fs: fs, byParent: map[int][]Process{}}
	all, _ := fs.All() // If /proc cannot be listed, the tree is empty.
	for _, p := range all {
		t.byParent[p.Parent] = append(t.byParent[p.Parent], p)
	}
	return t
}

// Children returns the direct children of p, zombies included. The kernel gives no atomic
// view, so a child that is being forked or re-parented may be missed.
func (t Tree) Children(p Process) []Process {
	if t.byParent != nil {
		return t.byParent[p.PID]
	}
	// Each thread lists the children that it forked.
	threads := []string{strconv.Itoa(p.PID)}
	if p.Threads != 1 {
		threads, _ = readDirNames(t.fs.path(p.PID, "task"))
	}
	var children []Process
	var buf [512]byte
	for _, thread := range threads {
		list, _ := readInto(t.fs.path(p.PID, "task/"+thread+"/children"), buf[:0])
		for text := range bytes.FieldsSeq(list) {
			pid, _ := strconv.Atoi(string(text))
			if child, err := t.fs.Read(pid); err == nil && child.Parent == p.PID {
				children = append(children, child)
			}
		}
	}
	return children
}

// Subtrees returns the given processes and all their descendants, each once,
// parents before their children.
func (t Tree) Subtrees(roots ...Process) []Process {
	var subtrees []Process
	seen := map[int]bool{}
	add := func(ps []Process) {
		for _, p := range ps {
			if !seen[p.PID] {
				seen[p.PID] = true
				subtrees = append(subtrees, p)
			}
		}
	}
	add(roots)
	for i := 0; i < len(subtrees); i++ {
		add(t.Children(subtrees[i]))
	}
	return subtrees
}

// GroupSizes counts the processes in each process group, zombies included. It
// opens no process's files, and so takes a small part of the time that All does.
func GroupSizes() map[int]int {
	entries, _ := readDirNames(string(System))
	sizes := map[int]int{}
	for _, entry := range entries {
		if entry[0] > '9' {
			continue
		}
		pid, _ := strconv.Atoi(entry)
		if group, err := unix.Getpgid(pid); err == nil {
			sizes[group]++
		}
	}
	return sizes
}
