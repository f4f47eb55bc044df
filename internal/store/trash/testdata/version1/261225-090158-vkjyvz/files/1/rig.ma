rig
