"""The prolog and epilog. They run as root for every job, so they import little and trust less."""
