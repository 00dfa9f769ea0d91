package config

import (
	"fmt"
	"slices"
)

func checkLogFormat(format string) error {
	if !slices.Contains([]string{"auto", "json", "text"}, format) {
		return fmt.Errorf("it must be auto, json or text, not %.40q", format)
	}
	return nil
}
