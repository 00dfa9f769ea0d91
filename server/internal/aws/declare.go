package aws

import "github.com/bobbin-queue/bobbin/engine"

// DeclareTags is SetTags for those that come from no request of SQS or SNS.
func DeclareTags(properties *engine.Properties, tags map[string]string) error {
	given := map[Text]Text{}
	for key, value := range tags {
		given[Text(key)] = Text(value)
	}
	return SetTags(properties, given)
}
