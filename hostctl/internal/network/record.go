package network

import (
	"slices"
	"sync"
)

// Usage is the traffic to one destination.
type Usage struct {
	// Destination is HOST:PORT, or a URL to which hostctl adds a login.
	Destination string `json:"destination"`
	// Allowed and Denied count tunnels and plain HTTP requests.
	Allowed  int64 `json:"allowed"`
	Denied   int64 `json:"denied"`
	Sent     int64 `json:"sentBytes"`
	Received int64 `json:"receivedBytes"`
	// Reason and Command are those of the last denial. Command would allow it, and may be empty.
	Reason  string `json:"reason,omitempty"`
	Command string `json:"command,omitempty"`
}

// Record has one Usage for each destination, in the order of their first use.
type Record []Usage

// A workspace can make up any number of names, so those past maxDestinations share one entry.
const (
	maxDestinations   = 1000
	otherDestinations = "(others)"
)

func (r Record) index(destination string) int {
	return slices.IndexFunc(r, func(u Usage) bool { return u.Destination == destination })
}

func (r *Record) add(u Usage) {
	i := r.index(u.Destination)
	if i < 0 && len(*r) >= maxDestinations {
		u.Destination, u.Reason, u.Command = otherDestinations, "", ""
		i = r.index(u.Destination)
	}
	if i < 0 {
		*r = append(*r, u)
		return
	}
	total := &(*r)[i]
	total.Allowed += u.Allowed
	total.Denied += u.Denied
	total.Sent += u.Sent
	total.Received += u.Received
	if u.Denied > 0 {
		total.Reason, total.Command = u.Reason, u.Command
	}
}

// Denial is a destination that was denied, and how often.
type Denial struct {
	Destination string `json:"destination"`
	Count       int64  `json:"count"`
	Reason      string `json:"reason,omitempty"`
	Command     string `json:"command,omitempty"`
}

// DeniedSince returns the denials that an earlier copy of the record lacks.
func (r Record) DeniedSince(earlier Record) []Denial {
	denials := []Denial{}
	for _, u := range r {
		if i := earlier.index(u.Destination); i >= 0 {
			u.Denied -= earlier[i].Denied
		}
		if u.Denied > 0 {
			denials = append(denials, Denial{u.Destination, u.Denied, u.Reason, u.Command})
		}
	}
	return denials
}

// recorder collects usage in memory between writes to the record.
type recorder struct {
	file File[Record]

	mu      sync.Mutex
	pending Record
	// writing makes a flush wait for the one in progress, which may be writing the caller's usage.
	writing sync.Mutex
}

func (r *recorder) add(u Usage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending.add(u)
}

// flush writes what is pending. If that fails, it stays pending for the next try.
func (r *recorder) flush() {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	batch := r.pending
	r.pending = nil
	r.mu.Unlock()
	if len(batch) == 0 {
		return
	}
	err := r.file.Update(func(record *Record) {
		for _, u := range batch {
			record.add(u)
		}
	})
	if err != nil {
		for _, u := range batch {
			r.add(u)
		}
	}
}
