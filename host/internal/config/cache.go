package config

import (
	"cmp"
	"os"
	"path/filepath"
)

// DefaultCacheDir returns the host's folder in the user's cache. It is empty for a user who has no cache folder.
func DefaultCacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "macp-host")
}

// CodeDir returns the folder for compiled code, under cacheDir or else the default. It is empty if there is neither.
func CodeDir(cacheDir string) string {
	cacheDir = cmp.Or(cacheDir, DefaultCacheDir())
	if cacheDir == "" {
		return ""
	}
	return filepath.Join(cacheDir, "code")
}
