package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/bobbin-queue/bobbin/bench/internal/load"
)

const resultsFormat = 1

type resultsFile struct {
	Format int          `json:"format"`
	Rows   load.Results `json:"rows"`
}

// readResults returns none if there is no such file yet.
func readResults(path string) (load.Results, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var file resultsFile
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if file.Format != resultsFormat || slices.ContainsFunc(file.Rows, func(r *load.Row) bool { return r == nil || len(r.Series) == 0 }) {
		return nil, fmt.Errorf("%s does not hold results of format %d", path, resultsFormat)
	}
	return file.Rows, nil
}

func writeResults(path string, results load.Results) error {
	text, err := json.MarshalIndent(resultsFile{resultsFormat, results}, "", "\t")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
