#compdef fauxband
