package servermodel

// cache is a KV cache with prefix caching. Its figures are in tokens.
type cache struct {
	// size is 0 if the cache is no limit.
	size float64
	// own is what the running requests do not share. shared stays cached after the last of them has ended.
	own, shared float64
}

func (c *cache) hasRoomFor(r Request) bool {
	return c.size == 0 || c.own+r.ownTokens()+max(c.shared, r.Shared) <= c.size
}

// add returns how much of the request's prompt was there already.
func (c *cache) add(r Request) (cached float64) {
	cached = min(c.shared, r.Shared)
	c.shared = max(c.shared, r.Shared)
	c.own += r.ownTokens()
	return cached
}

// fill, from 0 to 1, is for a server with running requests. vLLM counts a prefix that no request holds as free.
func (c *cache) fill() float64 {
	if c.size == 0 {
		return 0
	}
	return min(1, (c.own+c.shared)/c.size)
}
