# Jobs of one shape evolve together as one tensor. hydra/sweeper=basic is stock Hydra.
_target_: hydra_plugins.neuroevo_sweeper.PackedSweeper
params: null
