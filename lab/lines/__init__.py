"""Given the line of a real one-line fix, how soon is the maintainer's code proposed?"""
