package bad

func precious() {}
