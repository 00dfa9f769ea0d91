package aws

import (
	"strings"
	"unicode/utf8"

	"github.com/bobbin-queue/bobbin/engine"
)

// tagPrefix starts the name of a tag among a queue's or a topic's properties.
const tagPrefix = "tag."

// SetTags adds tags, or replaces their values. After an error it has changed nothing.
func SetTags(properties *engine.Properties, tags map[Text]Text) error {
	for key, value := range tags {
		switch {
		case key == "" || utf8.RuneCountInString(string(key)) > 128 || utf8.RuneCountInString(string(value)) > 256:
			return invalid("a tag has a key of 1 to 128 characters, and a value of up to 256")
		case strings.HasPrefix(strings.ToLower(string(key)), "aws:"):
			return invalid("the key of a tag cannot start with aws:")
		case !engine.IsText(string(key)) || !engine.IsText(string(value)):
			return invalid("a tag %s", engine.TextRule)
		}
	}
	*properties = properties.Edit(func(values map[string]string) {
		for key, value := range tags {
			values[tagPrefix+string(key)] = string(value)
		}
	})
	return nil
}

// RemoveTags passes over the keys that are absent.
func RemoveTags(properties *engine.Properties, keys []string) {
	*properties = properties.Edit(func(values map[string]string) {
		for _, key := range keys {
			delete(values, tagPrefix+key)
		}
	})
}

// TagsOf never returns nil.
func TagsOf(properties engine.Properties) map[string]string {
	tags := map[string]string{}
	for name, value := range properties.All() {
		if key, isTag := strings.CutPrefix(name, tagPrefix); isTag {
			tags[key] = value
		}
	}
	return tags
}
