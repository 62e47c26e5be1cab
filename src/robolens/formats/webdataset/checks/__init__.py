"""Is a training pack what the trainer expects, and will several of them mix?"""
