package clone

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"
)

// Counts is the size of a workspace's work at one time.
type Counts struct {
	Commits      int       `json:"commits"`
	ChangedFiles int       `json:"changedFiles"`
	CountedAt    time.Time `json:"countedAt"`
}

// Activity is what is known about a workspace's use. It is stored for the time when the workspace is stopped.
type Activity struct {
	// Work is nil if the workspace has no starting point, or could not be read.
	Work *Counts `json:"work,omitempty"`
	// LastActivity is the time of the last entry in the agent's log.
	LastActivity time.Time `json:"lastActivity,omitzero"`
}

const (
	activityName    = "activity.json"
	activityVersion = 1
)

type storedActivity struct {
	Version int `json:"version"`
	Activity
}

// LastActivity returns what SaveActivity stored for a folder, or the zero value if there is nothing to read.
func (s Store) LastActivity(folder string) Activity {
	var stored storedActivity
	text, err := os.ReadFile(filepath.Join(s.baselineDir(folder), activityName))
	if err != nil || json.Unmarshal(text, &stored) != nil || stored.Version != activityVersion {
		return Activity{}
	}
	return stored.Activity
}

// SaveActivity stores the activity of a folder that has a baseline.
func (s Store) SaveActivity(folder string, activity Activity) error {
	return writeJSON(filepath.Join(s.baselineDir(folder), activityName), storedActivity{Version: activityVersion, Activity: activity})
}
