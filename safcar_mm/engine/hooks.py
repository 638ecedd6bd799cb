"""The registered hooks."""

from safcar_mm.engine.feature_cache_hook import FeatureCacheHook
from safcar_mm.engine.rare_class_hook import RareClassHook
from safcar_mm.engine.summary_hook import SummaryHook
from safcar_mm.engine.training_data_hook import TrainingDataHook
from safcar_mm.engine.visualization_hook import BoxTrackVisualizationHook
from safcar_mm.engine.warm_start import BoxWarmStartHook

__all__ = [
    'BoxTrackVisualizationHook',
    'BoxWarmStartHook',
    'FeatureCacheHook',
    'RareClassHook',
    'SummaryHook',
    'TrainingDataHook',
]
