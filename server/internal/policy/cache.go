package policy

import (
	"sync"

	"github.com/rs/zerolog"
)

// These are the properties that hold the policy of a queue, and of a topic.
const (
	Property      = "sqs.Policy"
	TopicProperty = "sns.Policy"
)

const maxCached = 1000

// Cache spares each request the parsing of its queue's policy. It is safe for concurrent use.
type Cache struct {
	// Log gets the parts of a policy that cannot be evaluated.
	Log zerolog.Logger

	mu     sync.RWMutex
	byText map[string]*Policy
}

// Parse returns the compiled policy. A full cache is emptied, as it soon fills with those in use.
func (c *Cache) Parse(text string) *Policy {
	c.mu.RLock()
	parsed := c.byText[text]
	c.mu.RUnlock()
	if parsed != nil {
		return parsed
	}
	parsed = Parse(text)
	if unsupported := parsed.Unsupported(); len(unsupported) > 0 {
		c.Log.Warn().Strs("parts", unsupported).Msg("parts of a policy cannot be evaluated, so they allow nothing and may deny")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byText == nil || len(c.byText) == maxCached {
		c.byText = map[string]*Policy{}
	}
	c.byText[text] = parsed
	return parsed
}
