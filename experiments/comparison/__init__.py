"""The parts of study.py and try_recipe.py."""
