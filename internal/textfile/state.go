package textfile

import (
	"encoding/json"
	"os"
)

// LoadState reads what SaveState stored.
func LoadState[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// SaveState stores a value as JSON for its owner alone. If it fails, the earlier
// file is still whole.
func SaveState[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
