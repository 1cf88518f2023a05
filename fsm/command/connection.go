package command

// This file has the rules of the commands that both the server and scripts implement.

// RedisVersion is the release of Redis whose behaviour is followed, and RedisVersionNumber has a byte for
// each of its parts.
const (
	RedisVersion       = "8.8.0"
	RedisVersionNumber = 0x08_08_00
)

// ParseDB reads the argument of SELECT.
func ParseDB(arg []byte) (int, error) {
	db, err := Int(arg)
	switch {
	case err != nil:
		return 0, err
	case db != int64(int32(db)):
		return 0, Error("ERR value is out of range, value must between -2147483648 and 2147483647")
	case db < 0 || db >= Databases:
		return 0, Error("ERR DB index is out of range")
	}
	return int(db), nil
}

// MaxChannelBytes limits the name of a channel, which is matched against every pattern.
const MaxChannelBytes = 4 << 10

// CheckChannel refuses a channel's name that is too long.
func CheckChannel(sizeBytes int) error {
	if sizeBytes > MaxChannelBytes {
		return Limitf("ERR channel name is longer than the limit of %d bytes", MaxChannelBytes)
	}
	return nil
}

// IsSentinelChannel reports whether a channel is one on which Sentinel announces events.
func IsSentinelChannel(channel []byte) bool {
	switch string(channel) {
	case "+switch-master", "+sentinel", "+slave", "+reboot", "+sdown", "-sdown", "+odown", "-odown":
		return true
	}
	return false
}

// Check refuses a message that no client may publish.
func (m Message) Check() error {
	if !m.Shard && IsSentinelChannel(m.Channel) {
		return Limitf("ERR the channel '%s' is kept for Sentinel events, which tell clients where to connect", m.Channel)
	}
	return CheckChannel(len(m.Channel))
}
